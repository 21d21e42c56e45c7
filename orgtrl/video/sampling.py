"""Which frames stand for a video."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Sampling:
    """What a backbone sees of each keyframe: the frame alone, or a clip around it."""

    clip_length: int = 1
    stride: int = 1
    short_side: int | None = None  # larger frames shrink to this as they are decoded


@dataclass(frozen=True)
class Sample:
    """A video, or a window of one. A frame or a clip that repeats is held once."""

    frames: np.ndarray  # [distinct frames, height, width, 3], uint8
    clips: np.ndarray  # [distinct clips, clip length], indices into `frames`
    rows: np.ndarray  # [keyframes], indices into `clips`
    seconds: tuple[float, float]  # when it starts and ends
    video_seconds: float

    def stills(self) -> np.ndarray:
        """The first frame of each keyframe's clip: without clips, the keyframes."""
        return self.frames[self.clips[self.rows, 0]]


def uniform(count: int, keyframes: int) -> np.ndarray:
    """Keyframe i is frame floor((i + 0.5) * count / keyframes)."""
    return (2 * np.arange(keyframes) + 1) * count // (2 * keyframes)


def clip_numbers(count: int, keyframes: int, sampling: Sampling) -> np.ndarray:
    """[keyframes, clip length] frame numbers: a clip around each keyframe, within the video."""
    span = (sampling.clip_length - 1) * sampling.stride + 1
    if count < span:
        return np.tile(uniform(count, sampling.clip_length), (keyframes, 1))
    starts = np.clip(uniform(count, keyframes) - span // 2, 0, count - span)
    return starts[:, None] + np.arange(0, span, sampling.stride)
