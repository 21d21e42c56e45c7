"""The `teacher` and `soft_targets` sections of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from orgtrl.params import Count, LearningRate, Positive, Range


@dataclass(frozen=True)
class TeacherSettings:
    model: str
    epochs: Count = 10
    learning_rate: LearningRate = 3e-5
    batch_size: Positive = 128
    seed: Count = 0


@dataclass(frozen=True)
class SoftTargetsSettings:
    top_k: Annotated[int, Range(1, 1000)] = 50
    temperature: Annotated[float, Range(0.01, 100)] = 1.5
