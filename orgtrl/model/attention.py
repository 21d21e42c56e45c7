"""The additive attention that Eq. 6 applies to frames, and Eq. 8 to objects."""

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    """weights = softmax(w^T tanh(W x + U h)). The decoder applies W and U, where each is cheapest."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.key = nn.Linear(size, size, bias=False)  # W
        self.query = nn.Linear(size, size, bias=False)  # U
        self.score = nn.Linear(size, 1, bias=False)  # w

    def forward(self, keys: Tensor, query: Tensor, w: Tensor, mask: Tensor | None = None) -> Tensor:
        """keys W x [n, K, H], query U h [n, H] and mask [n, K], to weights [n, K]."""
        scores = ((keys + query[:, None]).tanh_() * w).sum(-1, dtype=keys.dtype)
        if mask is not None:
            scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min)
        return scores.softmax(-1, dtype=keys.dtype)
