"""The `predict` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated, Literal

from orgtrl.params import Count, Range, Share


@dataclass(frozen=True)
class PredictSettings:
    beam_size: Annotated[int, Range(1, 256)] = 5
    samples: Annotated[int, Range(0, 2048)] = 0
    neighbours: Count = 0
    neighbour_weight: Share = 0.3
    neighbour_votes: Literal["equal", "regression"] = "equal"
    missing_videos: bool = False

    @property
    def uses_consensus(self) -> bool:
        return bool(self.samples or self.neighbours)
