"""Eq. 12 and 14, for every kind of teacher."""

import numpy as np
from torch import Tensor

from orgtrl.teachers.settings import SoftTargetsSettings


def top_shares(logits: Tensor, settings: SoftTargetsSettings) -> tuple[np.ndarray, np.ndarray]:
    """The top words of each row of `logits` [n, D], which it overwrites, and their shares."""
    smoothed = logits.float().div_(settings.temperature).softmax(-1)
    shares, words = smoothed.topk(min(settings.top_k, smoothed.shape[1]))
    if settings.renormalise:
        shares /= shares.sum(1, keepdim=True)
    return words.int().cpu().numpy(), shares.half().cpu().numpy()
