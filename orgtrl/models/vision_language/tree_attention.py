"""Attention for captions that branch from one prompt, so that a video's prompt is read once.

The language model sees one unpadded row of tokens from many videos. Only here are they sorted into
a grid by video, where each attends to what came before it in its own caption. A video's keys are
one list that only grows, so following a beam copies nothing.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

NAME = "orgtrl_tree"
# Not cuDNN, which plans anew for each shape: here, nearly every call has its own.
_FOR_ANY_SHAPE = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass
class Step:
    """One call of the language model, and the keys and values that it and earlier calls made."""

    slots: Tensor  # [n] each row's place in the flattened [V, width] grid
    visible: Tensor  # [V, width, earlier + width] what each place attends to
    layers: dict[int, tuple[Tensor, Tensor]] = field(default_factory=dict)  # [V, heads, keys, dim]

    @classmethod
    def after(cls, context: Tensor, slots: Tensor, visible: Tensor) -> Self:
        """A step whose places see all of `context`, and one another as `visible` says."""
        layers = {n: (layer[:, 0], layer[:, 1]) for n, layer in enumerate(context.unbind(1))}
        return cls(slots, F.pad(visible, (context.shape[-2], 0), value=True), layers)

    def as_context(self) -> Tensor:
        """The keys and values as one tensor, [V, layers, 2, heads, keys, dim]."""
        parts = [part for layer in self.layers.values() for part in layer]
        return torch.stack(parts, 1).unflatten(1, (-1, 2))

    def on_grid(self, rows: Tensor) -> Tensor:
        """[1, heads, n, dim] to [V, heads, width, dim]."""
        videos, width, _ = self.visible.shape
        rows = rows[0].transpose(0, 1)
        if len(rows) < videos * width:
            rows = rows.new_zeros(videos * width, *rows.shape[1:]).index_copy(0, self.slots, rows)
        return rows.unflatten(0, (videos, width)).transpose(1, 2)


def attend(
    module: Any, query: Tensor, key: Tensor, value: Tensor, *_: Any, step: Step, **options: Any
) -> tuple[Tensor, None]:
    """An attention function as `transformers.AttentionInterface` takes them."""
    query, key, value = (step.on_grid(rows.to(value.dtype)) for rows in (query, key, value))
    if earlier := step.layers.get(module.layer_idx):
        key, value = torch.cat([earlier[0], key], 2), torch.cat([earlier[1], value], 2)
    step.layers[module.layer_idx] = key, value
    visible, scale = step.visible[:, None], options["scaling"]
    if query.is_cuda:
        with sdpa_kernel(_FOR_ANY_SHAPE):
            mixed = F.scaled_dot_product_attention(
                query, key, value, visible, scale=scale, enable_gqa=True
            )
    else:  # on a CPU, plain products are quicker than the fused kernel
        grouped = (query * scale).reshape(*key.shape[:2], -1, key.shape[-1])
        scores = (grouped @ key.mT).view(*query.shape[:3], -1).masked_fill(~visible, -math.inf)
        mixed = (scores.softmax(-1).view(*grouped.shape[:3], -1) @ value).view(query.shape)
    return mixed.transpose(1, 2).flatten(0, 1).index_select(0, step.slots)[None], None
