"""Which captions each step of the decoder advances, and which video each belongs to."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from orgtrl.datasets.vocabulary import PAD, START


class Rows:
    """A step's n captions, which take some `slots` of a flattened [V, width] grid."""

    def __init__(self, slots: Tensor, width: int) -> None:
        self.slots, self.width, self.videos = slots, width, slots // width

    def __len__(self) -> int:
        return len(self.slots)

    def select(self, per_video: Tensor) -> Tensor:
        """[V, ...] to [n, ...]: for each row, that of its video."""
        return per_video.index_select(0, self.videos)

    def weighted_sum(self, weights: Tensor, values: Tensor) -> Tensor:
        """Each row's weights [n, L] times its video's values [V, L, ...], to [n, ...].

        In the grid a video's rows share one product, so its values are never copied.
        """
        videos, length = values.shape[:2]
        grid = weights.new_zeros(videos * self.width, length).index_copy(0, self.slots, weights)
        sums = grid.view(videos, self.width, length) @ values.flatten(2)
        return sums.view(-1, *values.shape[2:]).index_select(0, self.slots)


class AllRows(Rows):
    """Every slot, in order and at every step, so nothing is moved, or selected twice."""

    def __init__(self, videos: int, width: int, device: torch.device) -> None:
        super().__init__(torch.arange(videos * width, device=device), width)
        self._selected: dict[Tensor, Tensor] = {}

    def select(self, per_video: Tensor) -> Tensor:
        if per_video not in self._selected:
            self._selected[per_video] = super().select(per_video)
        return self._selected[per_video]

    def weighted_sum(self, weights: Tensor, values: Tensor) -> Tensor:
        sums = weights.unflatten(0, (-1, self.width)) @ values.flatten(2)
        return sums.view(-1, *values.shape[2:])


@dataclass(frozen=True)
class Layout:
    """The steps of teacher forcing. A node is one row of one step, and nodes are in step order."""

    steps: list[Rows]
    parents: list[Tensor | None]  # each row's row in the step before; None if that is its own
    words: Tensor  # [nodes] the word that each node reads
    nodes: Tensor  # [V, S, T] the node that predicts each word; any node for padding

    @classmethod
    def of(cls, tokens: Tensor) -> Self:
        """A GPU wants fixed shapes, and a CPU wants the least arithmetic."""
        return cls.padded(tokens) if tokens.is_cuda else cls.shared(tokens)

    @classmethod
    def padded(cls, tokens: Tensor) -> Self:
        videos, width, length = tokens.shape
        nodes = torch.arange(tokens.numel(), device=tokens.device)
        return cls(
            steps=[AllRows(videos, width, tokens.device)] * length,
            parents=[None] * length,
            words=_previous_words(tokens).flatten(),
            nodes=nodes.view(length, -1).T.reshape(tokens.shape),
        )

    @classmethod
    def shared(cls, tokens: Tensor) -> Self:
        """No padding, and one row for all of a video's captions that have begun alike."""
        width, previous = tokens.shape[1], _previous_words(tokens)
        nodes, choices = torch.zeros_like(previous), int(previous.max()) + 1
        row_of = torch.arange(previous.shape[1]) // width  # before the first word, the video
        steps: list[Rows] = []
        parents: list[Tensor | None] = []
        words = []
        for position, is_live in enumerate((tokens != PAD).flatten(0, 1).T):
            if not len(live := is_live.nonzero()[:, 0]):
                break
            extensions = row_of[live] * choices + previous[position, live]
            extensions, row_of[live] = extensions.unique(return_inverse=True)
            nodes[position, live] = sum(map(len, steps)) + row_of[live]
            slots = torch.zeros_like(extensions).scatter_reduce(0, row_of[live], live, "amax")
            steps.append(Rows(slots, width))
            parents.append(extensions // choices if position else None)
            words.append(extensions % choices)
        return cls(steps, parents, torch.cat(words), nodes.T.reshape(tokens.shape))


def _previous_words(tokens: Tensor) -> Tensor:
    """[V, S, T] to [T, V * S]."""
    return F.pad(tokens[..., :-1].clamp(min=0), (1, 0), value=START).flatten(0, 1).T
