"""The contract that every backbone meets, and the image arithmetic that they share."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from orgtrl.system.devices import autocast, fast_dtype
from orgtrl.system.errors import OrgtrlError
from orgtrl.video.sampling import Sampling

Outputs = dict[str, Tensor]


class Backbone(nn.Module):
    """A backend's module defines a subclass named `Network`, built as `Network(weights, settings)`.

    `weights` is a path, or None for the backend's usual architecture, untrained.
    """

    sampling: Sampling
    gpu_batch: int  # clips in a batch; fewer if memory runs out
    cpu_batch: int
    body: nn.Module  # the heavy part, which runs in 16 bits where that is fast
    dtype = torch.float32
    int8, min_change = False, 0.0  # the recipe's shortcuts
    thread_safe = False  # whether a CPU may run it on two videos at once
    mean: Tensor
    std: Tensor

    def __init__(
        self,
        mean: Sequence[float] = (0, 0, 0),
        std: Sequence[float] = (1, 1, 1),
        scale: float = 255,
    ) -> None:
        super().__init__()
        self.normalise_by(mean, std, scale)

    def keep_to(self, recipe: Mapping[str, Any]) -> None:
        """Compute what a stored recipe did, where a new one would differ."""

    def normalise_by(self, mean: Sequence[float], std: Sequence[float], scale: float = 255) -> None:
        for name, values in (("mean", mean), ("std", std)):
            self.register_buffer(name, scale * torch.tensor(values).view(3, 1, 1), persistent=False)

    def resize(self, pixels: Tensor) -> Tensor:
        """[frames, 3, H, W] RGB in 0-255, to the network's input size."""
        raise NotImplementedError

    def forward(self, clips: Tensor) -> Outputs:
        """[clips, clip length, 3, h, w] to `features`, and for objects also `boxes` and `mask`."""
        raise NotImplementedError

    def fold(self) -> None:
        """Merge batch norms into their convolutions, where the architecture allows it."""

    def preprocess(self, frames: Tensor) -> Tensor:
        """[frames, H, W, 3] uint8 to [frames, 3, h, w], normalised."""
        pixels = self.resize(frames.permute(0, 3, 1, 2).float())
        pixels = (pixels - self.mean) / self.std
        return pixels.half() if self.dtype == torch.float16 else pixels

    def precision(self, device: torch.device) -> torch.dtype:
        return fast_dtype(device, training=False)

    def mixed_precision(self) -> Any:
        return autocast(self.mean.device, self.dtype)

    def accelerate(self, device: torch.device) -> None:
        """Move to `device` in the fastest form. Norms and residual sums stay in float32."""
        self.fold()
        self.dtype = self.precision(device)
        for module in self.body.modules():
            reads_pixels = isinstance(module, nn.Conv2d) and module.in_channels == 3
            if reads_pixels and self.dtype == torch.bfloat16:
                # Rounding the pixels costs more accuracy than rounding all later layers.
                exact = torch.autocast(device.type, enabled=False)(module.forward)
                module.forward = exact  # type: ignore[method-assign]
            elif isinstance(module, nn.Linear | nn.Conv2d | nn.Conv3d):
                layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
                layout = layouts.get(module.weight.dim(), torch.contiguous_format)
                module.weight.data = module.weight.data.to(self.dtype, memory_format=layout)
                if module.bias is not None:
                    module.bias.data = module.bias.data.to(self.dtype)
        self.to(device)


def require_finite(*tensors: Tensor) -> None:
    if not all(tensor.isfinite().all() for tensor in tensors):
        raise OrgtrlError(
            "a backbone gave values that are not finite in 16 bits; check its weights, or set "
            "ORGTRL_PRECISION=float32"
        )


def stills(clips: Tensor) -> Tensor:
    return clips[:, 0].contiguous(memory_format=torch.channels_last)


def resized(pixels: Tensor, size: Sequence[int], mode: str = "bilinear") -> Tensor:
    """As PIL resizes, on any device: the width, then the height, each rounded to whole levels."""
    for step in ((pixels.shape[-2], size[1]), (size[0], size[1])):
        if step != pixels.shape[-2:]:
            pixels = F.interpolate(pixels, step, mode=mode, antialias=True)
            pixels = pixels.add_(0.5).floor_().clamp_(0, 255)
    return pixels


def centre_crop(pixels: Tensor, short_side: int, crop: int, mode: str = "bilinear") -> Tensor:
    height, width = (side * short_side // min(pixels.shape[-2:]) for side in pixels.shape[-2:])
    top, left = round((height - crop) / 2), round((width - crop) / 2)
    return resized(pixels, (height, width), mode)[..., top : top + crop, left : left + crop]


def fold_norm(convolution: Any, norm: Any) -> None:
    convolution.weight, convolution.bias = nn.utils.fuse_conv_bn_weights(
        convolution.weight,
        convolution.bias,
        norm.running_mean,
        norm.running_var,
        getattr(norm, "eps", 1e-5),
        norm.weight,
        norm.bias,
    )


def fold_resnet(network: nn.Module) -> None:
    """In a ResNet, a batch norm that is declared after a convolution is also run after it."""
    for parent in list(network.modules()):
        for (_, before), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(before, nn.Conv2d | nn.Conv3d) and hasattr(norm, "running_var"):
                fold_norm(before, norm)
                setattr(parent, name, getattr(norm, "act", nn.Identity()))


def load_pickled_tensors(path: Path) -> Any:
    """A PyTorch checkpoint, refusing any that would run code."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # torch's own message suggests turning the safeguard off
        raise ValueError("it is damaged, or is not a checkpoint of plain tensors") from error


def load_strictly(network: nn.Module, tensors: dict[str, Tensor]) -> None:
    missing, unexpected = network.load_state_dict(tensors, strict=False)
    if missing or unexpected:
        raise ValueError(f"missing tensors {missing[:2]}, unexpected tensors {unexpected[:2]}")
