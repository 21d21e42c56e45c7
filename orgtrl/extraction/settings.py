"""The `frames` section of params.yaml."""

from dataclasses import dataclass
from typing import Annotated

from orgtrl.params import Range

MAX_KEYFRAMES = 1024


@dataclass(frozen=True)
class FramesSettings:
    keyframes: Annotated[int, Range(1, MAX_KEYFRAMES)] = 28
