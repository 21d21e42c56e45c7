"""3D ResNeXt-101 trained on Kinetics-400 (Hara et al., 2018): the paper's "C3D", 2048-D.

Attribute names are those of the published checkpoint, so that it loads strictly.
"""

from pathlib import Path

import torch
from torch import Tensor, nn

from orgtrl.features.backbones.base import (
    Backbone,
    Outputs,
    centre_crop,
    fold_resnet,
    load_strictly,
)
from orgtrl.features.backbones.checkpoint import read_checkpoint
from orgtrl.features.backbones.settings import MotionSettings
from orgtrl.video.sampling import Sampling

_CARDINALITY = 32
_SIDE = 112


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(inputs, width, 1, bias=False)
        self.bn1 = nn.BatchNorm3d(width)
        self.conv2 = nn.Conv3d(width, width, 3, stride, 1, groups=_CARDINALITY, bias=False)
        self.bn2 = nn.BatchNorm3d(width)
        self.conv3 = nn.Conv3d(width, 2 * width, 1, bias=False)
        self.bn3 = nn.BatchNorm3d(2 * width)
        self.downsample: nn.Module = nn.Identity()
        if inputs != 2 * width:
            projection = nn.Conv3d(inputs, 2 * width, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm3d(2 * width))

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.bn1(self.conv1(inputs)).relu_()
        hidden = self.bn2(self.conv2(hidden)).relu_()
        return self.bn3(self.conv3(hidden)).add_(self.downsample(inputs)).relu_()


def _stage(inputs: int, width: int, depth: int, stride: int) -> nn.Sequential:
    rest = (Block(2 * width, width, 1) for _ in range(depth - 1))
    return nn.Sequential(Block(inputs, width, stride), *rest)


class ResNeXt3D(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv3d(3, 64, 7, stride=(1, 2, 2), padding=3, bias=False)
        self.bn1 = nn.BatchNorm3d(64)
        self.maxpool = nn.MaxPool3d(3, stride=2, padding=1)
        self.layer1 = _stage(64, 128, depth=3, stride=1)
        self.layer2 = _stage(256, 256, depth=4, stride=2)
        self.layer3 = _stage(512, 512, depth=23, stride=2)
        self.layer4 = _stage(1024, 1024, depth=3, stride=2)
        self.fc = nn.Linear(2048, 400)  # the Kinetics classifier: loaded, and not used

    def forward(self, clips: Tensor) -> Tensor:
        """[clips, 3, 16, 112, 112] to [clips, 2048]."""
        hidden = self.maxpool(self.bn1(self.conv1(clips))).relu_()
        hidden = self.layer4(self.layer3(self.layer2(self.layer1(hidden))))
        return hidden.float().mean((2, 3, 4))


def widen_groups(convolution: nn.Conv3d, width: int = 32) -> None:
    """The same function with fewer, wider groups, whose extra weights are zero.

    cuDNN has no tensor-core kernel for narrow 3D groups, and runs them many times slower.
    """
    weight = convolution.weight.data
    channels, narrow = weight.shape[:2]
    wide, outputs = (
        weight.new_zeros(channels, width // narrow, *weight.shape[1:]),
        torch.arange(channels),
    )
    wide[outputs, outputs % width // narrow] = weight
    convolution.weight.data, convolution.groups = wide.flatten(1, 2), channels // width


class Network(Backbone):
    gpu_batch, cpu_batch = 128, 14
    sampling = Sampling(clip_length=16, short_side=_SIDE)

    def __init__(self, weights: Path | None, settings: MotionSettings) -> None:
        super().__init__(mean=(114.7748, 107.7354, 99.4750), std=(1.0, 1.0, 1.0), scale=1)
        self.body = ResNeXt3D()
        if weights:
            tensors = read_checkpoint(weights)
            tensors = tensors.get("state_dict", tensors)
            load_strictly(self.body, {k.removeprefix("module."): v for k, v in tensors.items()})

    def resize(self, pixels: Tensor) -> Tensor:
        return centre_crop(pixels, _SIDE, _SIDE)

    def fold(self) -> None:
        fold_resnet(self.body)

    def accelerate(self, device: torch.device) -> None:
        if device.type == "cuda":
            for block in self.body.modules():
                if isinstance(block, Block):
                    widen_groups(block.conv2)
        super().accelerate(device)

    def forward(self, clips: Tensor) -> Outputs:
        volumes = clips.transpose(1, 2).contiguous(memory_format=torch.channels_last_3d)
        with self.mixed_precision():
            return {"features": self.body(volumes)}
