"""The `train` and `self_critical` sections of params.yaml."""

from typing import Annotated, Literal

from pydantic import Field

from orgtrl.system.settings import Count, LearningRate, Positive, Share, section

ADAPTER_VALIDATION_VIDEOS = 64


@section
class TrainSettings:
    kl_weight: Share = 0.3
    epochs: Positive = 30
    patience: Count = 5
    seed: Count = 0
    batch_size: Positive = 128
    min_epoch_steps: Count = 0
    captions_per_video: Positive = 5
    learning_rate: LearningRate = 3e-4
    schedule: Literal["constant", "cosine"] = "constant"
    word_vectors: str = "none"
    weight_decay: Share = 0.0
    weight_average: Annotated[float, Field(ge=0, le=0.99999)] = 0.0
    clip_norm: Annotated[float, Field(ge=0)] = 0.0
    init_from: str = "none"


@section
class SelfCriticalSettings:
    epochs: Count = 0
    learning_rate: LearningRate = 5e-5
    batch_size: Positive = 32
    samples: Annotated[int, Field(ge=2, le=256)] = 5
    seed: Count = 0
