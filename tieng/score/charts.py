"""The geometry of the report's line charts. Positions are percentages of the plot, from its top left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_POINTS = 300
TICKS = 4


@dataclass(frozen=True)
class Chart:
    title: str
    points: list[tuple[float, float]]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    last: float


def line_chart(title: str, values: Sequence[tuple[float, float | None]]) -> Chart | None:
    """From (step, value) pairs. A long series is averaged down; None if no value is a number."""
    series = np.array([(step, value) for step, value in values if value is not None and math.isfinite(value)])
    if not len(series):
        return None
    steps, means = np.array(
        [part.mean(axis=0) for part in np.array_split(series, min(len(series), MAX_POINTS))]
    ).T
    (x, x_ticks), (y, y_ticks) = _axis(steps), _axis(means)
    points = list(zip(x.round(2).tolist(), (100 - y).round(2).tolist(), strict=True))
    return Chart(title, points, x_ticks, [(100 - place, text) for place, text in y_ticks], series[-1, 1])


def _axis(values: np.ndarray) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """The values' positions on an axis from zero to a round number, and its ticks."""
    largest = values.max() if values.max() > 0 else 1.0
    unit = 10.0 ** math.floor(math.log10(largest / TICKS))
    stride = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * TICKS >= largest)
    count = math.ceil(largest / stride)
    ticks = [(round(100 * tick / count, 2), f"{stride * tick:,.10g}") for tick in range(count + 1)]
    return 100 * values.clip(0) / (stride * count), ticks
