"""Timing, and the form of a result."""

import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from orgtrl.system.errors import OrgtrlError

Results = Iterator[tuple[str, dict[str, Any]]]


@dataclass(frozen=True)
class Context:
    device: torch.device
    scratch: Path
    peer: Path | None
    project: Path | None
    minutes: float

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(*sides: Callable[[], object], rounds: int = 3) -> list[float]:
    """Each side's median time after a warm-up. They take turns, so a busy spell slows all."""
    times = [[seconds(side) for side in sides] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def without_cudnn_attention(work: Callable[[], object]) -> Callable[[], object]:
    """cuDNN plans anew for each shape, so a baseline on a GPU is timed both with it and without."""
    others = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel(others)(work)


def result(ours: float, baseline: float, unit: str, **more: float) -> dict[str, Any]:
    """Both are rates, so a ratio above 1 is in our favour."""
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": unit, **more}


def against_goal(seconds: float, goal: float, **more: float) -> dict[str, Any]:
    """For a time that has no baseline, and so no ratio."""
    return {"ours": seconds, "goal": goal, "unit": "s", **more}


def gradient_of(weights: Iterable[torch.Tensor]) -> torch.Tensor:
    """As one vector."""
    parts = (torch.zeros_like(w) if w.grad is None else w.grad for w in weights)
    return torch.cat([part.flatten() for part in parts])


def require_agreement(what: str, difference: float, tolerance: float) -> None:
    if not difference <= tolerance:
        raise OrgtrlError(f"{what} differ by {difference:.3g}, and {tolerance:g} is allowed")
