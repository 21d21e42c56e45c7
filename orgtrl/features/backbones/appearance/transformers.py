"""The pooled output of a `transformers` image encoder, such as SigLIP 2, CLIP or DINOv2.

Frames go through the model's own image processor.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from orgtrl.features.backbones.base import Backbone, Outputs, centre_crop, resized, stills
from orgtrl.features.backbones.settings import AppearanceSettings
from orgtrl.system.eight_bits import eight_bits_help, to_eight_bits
from orgtrl.system.errors import OrgtrlError
from orgtrl.system.files import read_json
from orgtrl.system.loading import load_pretrained
from orgtrl.video.sampling import Sampling

_PIL_BILINEAR, _PIL_BICUBIC = 2, 3


class Network(Backbone):
    gpu_batch, cpu_batch = 256, 4
    thread_safe = True

    def __init__(self, weights: Path | None, settings: AppearanceSettings) -> None:
        import transformers

        super().__init__()
        transformers.logging.set_verbosity_error()
        if weights is None:
            model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig())
            processor = transformers.SiglipImageProcessor(resample=_PIL_BILINEAR)
        else:
            safely = {"trust_remote_code": False, "local_files_only": True}
            config = transformers.AutoConfig.from_pretrained(weights, **safely)
            # Of an image-text model, only the image tower is loaded.
            tower = getattr(config, "vision_config", config)
            model = load_pretrained(transformers.AutoModel, weights, config=tower)
            processor = transformers.AutoImageProcessor.from_pretrained(weights, **safely)
        self.body, self.processor, self.folder = model, processor, weights
        self.stated: dict[str, Any] = {}
        for module in model.modules():
            if isinstance(module, nn.MultiheadAttention):
                module.register_forward_pre_hook(_lay_out_by_position)
            elif type(module).__name__ == "SiglipVisionEmbeddings":
                # Its output is transposed, and every later sum and norm would pay for that.
                module.register_forward_hook(lambda _, __, patches: patches.contiguous())
        picture = self._blank_picture()
        if picture.dim() != 4:
            raise ValueError("its processor gives patches or tiles, and not one picture a frame")
        size = dict(processor.size or {})
        side = size.get("shortest_edge") or size.get("height") or min(picture.shape[2:])
        self.sampling = Sampling(short_side=2 * side)

    def _blank_picture(self) -> Tensor:
        return self.preprocess(torch.zeros(1, 48, 64, 3, dtype=torch.uint8))

    def accelerate(self, device: torch.device) -> None:
        super().accelerate(device)
        if self.int8 and eight_bits_help(device):
            to_eight_bits(self.body)
            try:
                self(self._blank_picture()[None])
            except AttributeError:  # it reads a layer's weights, and does not call the layer
                raise OrgtrlError(
                    f"a {self.body.config.model_type} model does not run in 8 bits; set "  # type: ignore[union-attr]
                    "appearance.int8 to false"
                ) from None

    def keep_to(self, recipe: Mapping[str, Any]) -> None:
        """Before model format 3, frames were prepared from a few of the processor's settings. That
        is not what every processor does, but it is what those models learnt from."""
        if self.folder and "preprocessing" not in recipe:
            self.stated = read_json(self.folder / "preprocessor_config.json")
            self.normalise_by(self.stated["image_mean"], self.stated["image_std"])

    def preprocess(self, frames: Tensor) -> Tensor:
        if self.stated:
            return super().preprocess(frames)
        layout = {"input_data_format": "channels_first", "return_tensors": "pt"}
        return self.processor(frames.permute(0, 3, 1, 2), **layout)["pixel_values"]

    def resize(self, pixels: Tensor) -> Tensor:
        mode = "bicubic" if self.stated.get("resample") == _PIL_BICUBIC else "bilinear"
        side = _side(self.stated["size"])
        if self.stated.get("do_center_crop"):
            return centre_crop(pixels, side, _side(self.stated["crop_size"]), mode)
        return resized(pixels, (side, side), mode)

    def forward(self, clips: Tensor) -> Outputs:
        with self.mixed_precision():
            return {"features": self.body(pixel_values=stills(clips)).pooler_output.flatten(1)}


def _lay_out_by_position(_: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """SigLIP's pooling head would otherwise copy its weights once for each patch."""
    patches = inputs[1].transpose(0, 1).contiguous().transpose(0, 1)
    return inputs[0], patches, patches


def _side(size: int | dict[str, int]) -> int:
    return size if isinstance(size, int) else size.get("shortest_edge") or size["height"]
