"""How much less an older event counts."""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Rows
from twinbeat.data.histories import Histories

OLDEST = 0.02


def fading(ages: Floats, decay: float) -> Floats:
    """Weights with a mean of 1 that halve `decay` times over the mean age, down to a floor.

    The log sets its own scale, so one setting suits a month of clicks and decades of ratings.
    """
    if not ages.any():
        return np.ones(len(ages), np.float32)
    weights = OLDEST + np.exp2(ages * np.float32(-decay / ages.mean(dtype=np.float64)))
    return np.asarray(weights / weights.mean(dtype=np.float64), np.float32)


def newer_entries(rows: Rows) -> Floats:
    """How many entries follow each one in its row."""
    return (np.repeat(rows.starts[1:] - 1, rows.lengths) - np.arange(len(rows.columns))).astype(
        np.float32
    )


def recency(histories: Histories, items: float, days: float) -> Floats:
    """1 / √((1 + n/items) · (1 + d/days)), n items and d days before the history's own newest."""
    return _recency(histories.cells.starts, histories.ages, np.float32(items), np.float32(days))


@kernel
def _recency(starts: Offsets, ages: Floats, items: np.float32, days: np.float32) -> Floats:
    weights, one = np.empty(len(ages), np.float32), np.float32(1)
    for row in range(len(starts) - 1):
        last = starts[row + 1] - 1
        for entry in range(starts[row], last + 1):
            newer, earlier = np.float32(last - entry), max(ages[entry] - ages[last], np.float32(0))
            weights[entry] = one / np.sqrt((one + newer / items) * (one + earlier / days))
    return weights
