"""The geometry of the report's charts. The template draws it as SVG."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 348, 12, 150


def line_chart(
    title: str,
    x_label: str,
    x: Sequence[float],
    series: Mapping[str, Sequence[float]],
    log: bool = False,
) -> dict[str, Any]:
    everything = np.concatenate([np.asarray(values, float) for values in series.values()])

    def scale(values: Any) -> Any:
        return np.log10(np.maximum(values, 1)) if log else np.asarray(values)

    def axis(values: Any, start: int, stop: int) -> tuple[Any, list[tuple[float, str]]]:
        low, high = float(scale(np.min(values))), float(scale(np.max(values)))

        def place(points: Any) -> Any:
            shares = (scale(points) - low) / (high - low) if high > low else scale(points) * 0 + 0.5
            return (start + (stop - start) * shares).round(1)

        ticks = 10.0 ** np.arange(np.ceil(low), high + 1e-9) if log else _round_ticks(low, high)
        return place, [(float(place(tick)), f"{tick:,g}") for tick in ticks]

    (place_x, x_ticks), (place_y, y_ticks) = axis(x, _LEFT, _RIGHT), axis(everything, _BOTTOM, _TOP)
    lines = {
        name: list(zip(place_x(x), place_y(values), strict=True)) for name, values in series.items()
    }
    x_ticks = [tick for tick in x_ticks if "." not in tick[1]]  # epochs and ranks are whole
    return {"title": title, "x_label": x_label, "lines": lines, "x": x_ticks, "y": y_ticks}


def _round_ticks(low: float, high: float) -> np.ndarray:
    if high == low:
        return np.array([float(f"{low:.3g}")])
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / 5))
    step = steps[np.argmax((high - low) / steps <= 5)]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step
