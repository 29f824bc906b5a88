"""How much less an older event counts."""

import numpy as np

from twinbeat.core.rows import Floats, Rows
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
    cells, ages = histories.cells, histories.ages
    earlier = np.maximum(ages - ages[np.repeat(cells.starts[1:] - 1, cells.lengths)], 0)
    return np.asarray(((1 + newer_entries(cells) / items) * (1 + earlier / days)) ** -0.5)
