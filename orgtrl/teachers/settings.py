"""The `teacher` and `soft_targets` sections of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from orgtrl.features.settings import MAX_KEYFRAMES
from orgtrl.system.settings import Count, LearningRate, Positive, section


@section
class TeacherSettings:
    model: str
    epochs: Count = 10
    learning_rate: LearningRate = 3e-5
    batch_size: Positive = 128
    seed: Count = 0
    context: Literal["earlier", "both"] = "earlier"
    keyframes: Annotated[int, Field(ge=1, le=MAX_KEYFRAMES)] = 3


@section
class SoftTargetsSettings:
    top_k: Annotated[int, Field(ge=1, le=1000)] = 50
    temperature: Annotated[float, Field(ge=0.01, le=100)] = 1.5
    renormalise: bool = False
    written_captions: Annotated[int, Field(ge=0, le=256)] = 0
