"""The `appearance`, `motion`, `objects` and `visual_tokens` sections of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from orgtrl.system.settings import section


@section
class AppearanceSettings:
    backend: Literal["timm", "transformers", "precomputed", "none"]
    source: str
    int8: bool = False
    min_change: Annotated[float, Field(ge=0, le=1)] = 0.0


@section
class MotionSettings:
    backend: Literal["resnext3d", "xclip", "precomputed", "none"]
    source: str


@section
class ObjectsSettings:
    backend: Literal["detectron2", "torchvision", "detr", "precomputed", "none"]
    source: str
    count: Annotated[int, Field(ge=1, le=100)] = 5
    short_side: Annotated[int, Field(ge=64, le=2048)] = 800


@section
class VisualTokensSettings:
    backend: Literal["transformers", "none"] = "none"
    source: str = "none"


StreamSettings = AppearanceSettings | MotionSettings | ObjectsSettings | VisualTokensSettings
STREAM_SETTINGS: dict[str, type[StreamSettings]] = {
    "appearance": AppearanceSettings,
    "motion": MotionSettings,
    "objects": ObjectsSettings,
    "visual_tokens": VisualTokensSettings,
}
