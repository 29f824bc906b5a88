"""The most taken items, weighted to recent events."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.rows import Floats, Positions, Rows, look_up
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.popularity import Popularity, PopularSettings, popularity
from twinbeat.data.query import Query
from twinbeat.models.base import Model

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


class Counted(NamedTuple):
    popularity: Floats
    sums: Popularity | None = None


class Popular(Model):
    """See `Popularity`. It only counts, so every refresh counts on."""

    name = "popular"
    may_tie = True
    reason = "popular"

    settings: PopularSettings
    fitted: Counted
    placed: Counted

    @classmethod
    def fit(cls, data: Dataset, settings: PopularSettings, seed: int) -> Counted:
        return Counted(popularity(data, settings))

    def place(self, arrivals: Arrivals) -> Counted:
        sums = Popularity.of(arrivals.data, self.settings)
        return Counted(sums.scores, sums)

    def update(self, increment: Increment) -> Counted:
        assert self.placed.sums
        sums = self.placed.sums.updated(increment, self.settings)
        return Counted(sums.scores, sums)

    @cached_property
    def _best_first(self) -> Positions:
        scores = self.placed.popularity
        items = np.flatnonzero(scores > 0).astype(np.int32)
        return items[np.argsort(-scores[items], kind="stable")]

    def propose(self, query: Query, depth: int) -> Rows:
        best = self._best_first[:depth]
        return Rows.repeating(best, self.placed.popularity[best], len(query))

    def score(self, query: Query, candidates: Rows) -> Floats:
        scores = look_up(self.placed.popularity, candidates.columns, 0)
        return np.where(scores > 0, scores, np.float32("nan"))
