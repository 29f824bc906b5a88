"""The most taken items, weighted to recent events."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.models.base import Arrivals, Model
from twinbeat.query import Query
from twinbeat.rows import Arrays, Floats, Positions, Rows, look_up
from twinbeat.schema import Section

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset


class PopularSettings(Section):
    half_weight_days: float = Field(14, gt=0)


def popularity(data: Dataset, settings: PopularSettings) -> Floats:
    """Σ approval / (1 + age / half_weight_days) over an item's takers, scaled to within ±1.

    A visitor counts once, however often they took it; one who disliked or rejected it counts
    against it. The weight falls slowly enough that a log spanning decades still orders its items.
    """
    takers, bars = data.takers, data.bars
    items, approval = np.append(takers.items, bars.item), np.append(takers.approval, bars.weight)
    ages = np.concatenate([takers.ages, data.standards.clock.ages_of(bars.time)])
    sums = np.bincount(items, approval / (1 + ages / settings.half_weight_days), data.n_items)
    return (sums / (np.abs(sums).max(initial=0) or 1)).astype(np.float32)


class Popular(Model[PopularSettings]):
    """See `popularity`. It only counts, so every refresh counts again."""

    name = "popular"
    Settings = PopularSettings
    may_tie = True

    @classmethod
    def fit(cls, data: Dataset, settings: PopularSettings, seed: int) -> Arrays:
        return {"popularity": popularity(data, settings)}

    def place(self, arrivals: Arrivals) -> Arrays:
        return self.fit(arrivals.data, self.settings, seed=0)

    @cached_property
    def _best_first(self) -> Positions:
        scores = self.placed["popularity"]
        return np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)].astype(np.int32)

    def propose(self, query: Query, depth: int) -> Rows:
        best = self._best_first[:depth]
        return Rows.repeating(best, self.placed["popularity"][best], len(query))

    def score(self, query: Query, candidates: Rows) -> Floats:
        scores = look_up(self.placed["popularity"], candidates.columns, 0)
        return np.where(scores > 0, scores, np.float32("nan"))
