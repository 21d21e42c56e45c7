"""The `appearance`, `motion` and `objects` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from orgtrl.params import Range


@dataclass(frozen=True)
class AppearanceSettings:
    backend: Literal["timm", "transformers", "precomputed"]
    source: str


@dataclass(frozen=True)
class MotionSettings:
    backend: Literal["resnext3d", "xclip", "precomputed", "none"]
    source: str


@dataclass(frozen=True)
class ObjectsSettings:
    backend: Literal["detectron2", "torchvision", "detr", "precomputed", "none"]
    source: str
    count: Annotated[int, Range(1, 100)] = 5
    short_side: Annotated[int, Range(64, 2048)] = 800


StreamSettings = AppearanceSettings | MotionSettings | ObjectsSettings
STREAM_SETTINGS: dict[str, type[StreamSettings]] = {
    "appearance": AppearanceSettings,
    "motion": MotionSettings,
    "objects": ObjectsSettings,
}
