"""How popular each item is now. It orders the fillers of every list."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Floats, grown
from twinbeat.core.schema import Section

if TYPE_CHECKING:
    from twinbeat.data.arrivals import Increment
    from twinbeat.data.dataset import Dataset

ROUNDING = 1e-6


class PopularSettings(Section):
    half_weight_days: float = Field(14, gt=0)


class Popularity(NamedTuple):
    """Σ approval / (1 + age / half_weight_days) over each item's takers.

    A visitor counts once, however often they took it; one who disliked or rejected it counts
    against it. The weight falls slowly enough that a log spanning decades still orders its items.
    """

    sums: Floats
    slopes: Floats
    """The same with each divisor squared, which is how fast the sum falls."""

    @staticmethod
    def of(data: Dataset, settings: PopularSettings) -> Popularity:
        takers, bars = data.takers, data.bars
        items, terms = np.append(takers.items, bars.item), np.append(takers.approval, bars.weight)
        ages = np.concatenate([takers.ages, data.standards.clock.ages_of(bars.time)])
        divisors = 1 + ages / settings.half_weight_days
        sums = (np.bincount(items, terms / divisors**n, data.n_items) for n in (1, 2))
        return Popularity(*(each.astype(np.float32) for each in sums))

    def updated(self, increment: Increment, settings: PopularSettings) -> Popularity:
        """An item's takers grow older as if all had one age: the one that gives its slope."""
        sums, slopes = (grown(each, increment.data.n_items, 0) for each in self)
        pace = np.divide(slopes, sums, out=np.zeros_like(sums), where=sums != 0).clip(0, 1)
        fade = 1 / (1 + pace * np.float32(increment.days / settings.half_weight_days))
        now, before = (Popularity.of(each, settings) for each in (increment.data, increment.before))
        sums = sums * fade + (now.sums - before.sums)
        sums[np.abs(sums) < ROUNDING] = 0
        return Popularity(sums, slopes * fade**2 + (now.slopes - before.slopes))

    @property
    def scores(self) -> Floats:
        """Scaled to within ±1."""
        return np.asarray(self.sums / (np.abs(self.sums).max(initial=0) or 1), np.float32)


def popularity(data: Dataset, settings: PopularSettings) -> Floats:
    return Popularity.of(data, settings).scores
