"""What the ranker knows about each item, apart from the models' scores."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.rows import Floats

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

RECENT_DAYS = (3.0, 14.0, 60.0)


class Fact(IntEnum):
    """Rates are logarithms relative to the mean item, so they keep their meaning as data grows."""

    TAKERS = 0
    RATE_3_DAYS = 1
    RATE_14_DAYS = 2
    RATE_60_DAYS = 3
    TREND = 4
    DAYS_SINCE_FIRST = 5
    DAYS_SINCE_LAST = 6
    MEAN_AGE = 7
    MEAN_VALUE = 8


def item_facts(data: Dataset) -> Floats:
    """A row for each item. One with no event has 0 takers and NaN for the rest."""
    cells, n_items, (items, ages, _) = data.cells, data.n_items, data.takers
    takers = np.bincount(items, minlength=n_items)
    facts = np.full((n_items, len(Fact)), np.nan)
    for fact, days in zip(range(Fact.RATE_3_DAYS, Fact.TREND), RECENT_DAYS, strict=True):
        rate = np.bincount(items, np.exp(-ages / days), n_items)
        facts[:, fact] = np.log(rate * np.count_nonzero(takers) / (rate.sum() or 1) + 0.01)
    facts[:, Fact.TREND] = facts[:, Fact.RATE_14_DAYS] - facts[:, Fact.RATE_60_DAYS]
    facts[data.events.item[::-1], Fact.DAYS_SINCE_FIRST] = data.ages[::-1]
    facts[data.events.item, Fact.DAYS_SINCE_LAST] = data.ages
    facts[:, Fact.MEAN_AGE] = np.bincount(items, ages, n_items) / np.maximum(takers, 1)
    sums = np.bincount(cells.columns, cells.values, n_items)
    facts[:, Fact.MEAN_VALUE] = (sums + 3 * sums.sum() / max(len(cells.values), 1)) / (takers + 3)
    facts[takers == 0] = np.nan
    facts[:, Fact.TAKERS] = np.log1p(takers)
    return facts.astype(np.float32)
