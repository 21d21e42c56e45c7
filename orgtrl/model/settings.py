"""The `model` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from orgtrl.params import Positive, Range

Width = Annotated[int, Range(1, 8192)]


@dataclass(frozen=True)
class ModelSettings:
    graph: Literal["complete", "partial", "none"] = "complete"
    neighbours: Positive | Literal["all"] = 5
    hidden_size: Width = 512
    embedding_size: Width = 300
    dropout: Annotated[float, Range(0, 0.95)] = 0.5
    standardise: bool = False
    layer_norm: bool = False
    feature_noise: Annotated[float, Range(0, 10)] = 0.0
    word_prior: str = "none"
    concepts: bool = False
