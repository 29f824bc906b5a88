"""What the ranker knows about each item, apart from the models' scores."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.rows import Floats, Positions, grown

if TYPE_CHECKING:
    from twinbeat.data.arrivals import Increment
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


class ItemSums(NamedTuple):
    """What the facts follow from, in a form that a refresh can add to."""

    takers: Positions
    rates: Floats
    """A row for each of `RECENT_DAYS`."""
    ages: Floats
    values: Floats
    cells: int
    """How many `values` there are in all."""
    first: Floats
    last: Floats
    """The ages of each item's first and last event, or NaN."""

    @staticmethod
    def of(data: Dataset) -> ItemSums:
        cells, n_items, (items, ages, _) = data.cells, data.n_items, data.takers

        def total(columns: Positions, terms: Floats) -> Floats:
            return np.bincount(columns, terms, n_items).astype(np.float32)

        first, last = np.full((2, n_items), np.nan, np.float32)
        first[data.events.item[::-1]], last[data.events.item] = data.ages[::-1], data.ages
        return ItemSums(
            takers=np.bincount(items, minlength=n_items).astype(np.int32),
            rates=np.array([total(items, np.exp(-ages / days)) for days in RECENT_DAYS]),
            ages=total(items, ages),
            values=total(cells.columns, cells.values),
            cells=len(cells.values),
            first=first,
            last=last,
        )

    def updated(self, increment: Increment) -> ItemSums:
        now, before = ItemSums.of(increment.data), ItemSums.of(increment.before)
        size, days = increment.data.n_items, np.float32(increment.days)
        faded = grown(self.rates.T, size, 0) * np.exp(-days / np.array(RECENT_DAYS, np.float32))
        return ItemSums(
            takers=grown(self.takers, size, 0) + now.takers - before.takers,
            rates=np.maximum(now.rates - before.rates + faded.T, 0, order="C"),
            ages=grown(self.ages + days * self.takers.astype(np.float32), size, 0)
            + (now.ages - before.ages),
            values=grown(self.values, size, 0) + (now.values - before.values),
            cells=self.cells + now.cells - before.cells,
            first=np.fmax(grown(self.first + days, size, np.nan), now.first),
            last=np.fmin(grown(self.last + days, size, np.nan), now.last),
        )

    def facts(self) -> Floats:
        """A row for each item. One with no event has 0 takers and NaN for the rest."""
        takers, facts = self.takers, np.empty((len(self.takers), len(Fact)), np.float32)
        for fact, rate in enumerate(self.rates, Fact.RATE_3_DAYS):
            scale = np.count_nonzero(takers) / (float(rate.sum(dtype=np.float64)) or 1)
            facts[:, fact] = np.log(rate * scale + 0.01)
        facts[:, Fact.TREND] = facts[:, Fact.RATE_14_DAYS] - facts[:, Fact.RATE_60_DAYS]
        facts[:, Fact.DAYS_SINCE_FIRST], facts[:, Fact.DAYS_SINCE_LAST] = self.first, self.last
        facts[:, Fact.MEAN_AGE] = self.ages / np.maximum(takers, 1)
        mean = self.values.sum(dtype=np.float64) / max(self.cells, 1)
        facts[:, Fact.MEAN_VALUE] = (self.values + 3 * mean) / (takers + 3)
        facts[takers == 0] = np.nan
        facts[:, Fact.TAKERS] = np.log1p(takers)
        return facts


def item_facts(data: Dataset) -> Floats:
    return ItemSums.of(data).facts()
