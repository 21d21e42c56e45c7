"""Keyframes that look alike, of which only the first goes through the backbone."""

from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from orgtrl.video.sampling import Sample

_THUMBNAIL, _LEVELS = 32, 8  # pixels on a side, and levels of each colour


def without_alike(sample: Sample, min_change: float) -> Sample:
    """A keyframe stays if it differs from each that has stayed by at least `min_change`, as the
    share of the picture whose colours are new. Any other is replaced by the nearest that stays."""
    stills = sample.clips[:, 0]
    shares = np.stack([_colour_shares(sample.frames[number]) for number in stills])
    changes: dict[int, np.ndarray] = {}  # from each frame that stays, to every frame
    for clip in range(len(stills)):
        if all(change[clip] >= min_change for change in changes.values()):
            changes[clip] = np.abs(shares - shares[clip]).sum(1) / 2
    return replace(
        sample,
        frames=sample.frames[stills[list(changes)]],
        clips=np.arange(len(changes))[:, None],
        rows=np.argmin(list(changes.values()), 0)[sample.rows],
    )


def _colour_shares(frame: np.ndarray) -> np.ndarray:
    pixels = torch.from_numpy(frame).permute(2, 0, 1).float()
    levels = (F.adaptive_avg_pool2d(pixels, _THUMBNAIL) * _LEVELS / 256).long().flatten(1).numpy()
    colours = np.ravel_multi_index(tuple(levels), (_LEVELS,) * 3)
    return np.bincount(colours, minlength=_LEVELS**3) / len(colours)
