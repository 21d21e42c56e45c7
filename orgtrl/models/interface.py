"""What both kinds of model offer. Search, consensus, saving and the report know nothing more."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

import torch
from torch import Tensor, nn

Inputs = Mapping[str, Tensor]  # a batch of videos' features


class Inference(Protocol):
    """The captions in progress for a batch of videos. A row is one caption so far."""

    videos: int
    device: torch.device
    end: int  # the token that ends a caption
    max_tokens: int  # before it

    def begin(self) -> Tensor:
        """Start again from no words, and return log P of each video's first token: [V, D]."""

    def advance(self, parents: Tensor, words: Tensor, slots: Tensor, width: int) -> Tensor:
        """Extend rows of the last step by a token each, and return log P of the next: [n, D].

        `slots` are the new rows' places in a flattened [V, width] grid, in order of video. A token
        that may not come next gets minus infinity, so a caption is never empty and always ends.
        """


@dataclass
class TrainingVideos:
    """For consensus with similar videos' captions."""

    vectors: Tensor  # [videos, dim], the mean over keyframes
    captions: list[list[str]]


@dataclass
class WordCounts:
    """What consensus needs of the training captions when the model may not carry them."""

    videos: int
    frequencies: dict[str, int]  # how many videos have the word in a caption
    dangling: list[str]  # words that no caption should end on


@dataclass(frozen=True)
class Capacity:
    """How much a model works on at once."""

    rows: int  # captions in progress
    videos: int


@dataclass(kw_only=True)
class CaptionModel(ABC):
    kind: ClassVar[str]
    # Candidates are sampled at the first, and stand-ins for references at the last.
    temperatures: ClassVar[tuple[float, ...]]
    cpu_capacity: ClassVar[Capacity]
    gpu_capacity: ClassVar[Capacity]
    rounding: ClassVar[float]  # how far another machine's arithmetic may move a log-probability

    network: nn.Module
    recipes: dict[str, dict[str, Any]]  # for each stream that the network reads
    untrained: list[str] = field(default_factory=list)  # what ran on `random` weights
    history: dict[str, Any] = field(default_factory=dict)  # how each training stage went
    warnings: list[str] = field(default_factory=list)  # for whoever reads its scores
    decoding: dict[str, Any] = field(default_factory=dict)  # the `predict` params
    training_videos: TrainingVideos | None = None
    word_counts: WordCounts | None = None

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def videos_at_once(self, rows_each: int) -> int:
        capacity = self.gpu_capacity if self.device.type == "cuda" else self.cpu_capacity
        return max(1, min(capacity.videos, capacity.rows // rows_each))

    @property
    @abstractmethod
    def dims(self) -> dict[str, int]:
        """The width of each stream's features."""

    @abstractmethod
    def inference(self, inputs: Inputs) -> Inference: ...

    @abstractmethod
    def text(self, tokens: Sequence[int]) -> str:
        """The caption that these tokens spell."""

    def is_whole(self, tokens: Sequence[int]) -> bool:
        """Whether a caption ended of its own accord, where the model can tell."""
        return True

    @abstractmethod
    def probe(self) -> Inference:
        """Inference on made-up features that never change, to tell whether its code has."""

    @abstractmethod
    def write_files(self, folder: Path) -> dict[str, Any]:
        """Write the weights. Returns what `read_files` needs in the config."""

    @classmethod
    @abstractmethod
    def read_files(cls, folder: Path, config: dict[str, Any], device: torch.device) -> Self: ...
