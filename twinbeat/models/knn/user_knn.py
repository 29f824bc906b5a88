"""User-based nearest neighbours (Resnick, Iacovou, Suchak, Bergstrom and Riedl, CSCW 1994).

    value(u, b) = mean(u) + Σ s(u, v) · (r(v, b) - mean(v)) / Σ |s(u, v)|, over the nearest v with b
    score(u, b) = Σ s(u, v)³ · x(v, b), over the nearest v of all
    score(a, b) = Σ y(v, a) · x(v, b) / |y(v)|², over the users v who took a

y is 1 for clicks, log1p of a count, or a rating less its user's mean; x is y, faded by its age.
Nothing is learned: neighbours are found for each question, in the matrix of the last placement.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import Doubles, Floats, Positions, Rows, starts_of
from twinbeat.core.scratch import SLOTS, TOTALS
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.recency import fading
from twinbeat.models.base import Arrivals, Model, Predictions, Term
from twinbeat.models.knn.estimates import Estimates, ItemMeans, Opinions, user_means
from twinbeat.models.knn.similarities import SimilaritySettings
from twinbeat.models.knn.user_search import Measure, Members, nearest, nearest_holders
from twinbeat.models.linked import NO_LINKS, Tables, propose_linked, score_linked
from twinbeat.models.preparation import centred, newest, row_means, row_squares, strengths

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


class UserKnnSettings(SimilaritySettings):
    neighbours: int = Field(100, ge=1, lt=2**31, description="Similar users behind an answer.")
    negative: bool = Field(True, description="Whether a value may use negative similarities.")
    decay: float = Field(1.0, ge=0, description="Halvings of a list entry over the mean age.")
    max_entries: int = Field(
        2000, ge=1, description="Users kept for one item, and items that one user lends to lists."
    )
    max_reads: int = Field(
        100_000, ge=1, lt=2**62, description="Cells read to find the neighbours of one history."
    )


class UserMatrix(NamedTuple):
    by_item: Rows
    by_user: Rows
    """x of the formulas."""
    means: ItemMeans
    value_range: tuple[float, float]
    user_means: Doubles
    user_lengths: Doubles
    user_squares: Floats


class UserKnn(Model):
    name = "user-knn"
    needs = frozenset({"users"})
    predicts_values = True
    explains = frozenset({"ratings", "counts"})  # A neighbour's click is always 1.
    reason = "taken by people with a similar history"

    settings: UserKnnSettings
    fitted: None
    placed: UserMatrix

    @classmethod
    def fit(cls, data: Dataset, settings: UserKnnSettings, seed: int) -> None:
        settings.similarity_on(data.kind)

    def place(self, arrivals: Arrivals) -> UserMatrix:
        data, settings = arrivals.data, self.settings
        cells, liking = data.cells, strengths(data.cells, self.kind)
        limit = min(settings.max_entries, settings.max_reads)
        faded = liking.with_values(liking.values * fading(data.histories.ages, settings.decay))
        values = cells.values if len(cells.values) else np.zeros(1)
        return UserMatrix(
            by_item=newest(transpose(cells, data.n_items), limit),
            by_user=newest(faded, limit),
            means=ItemMeans.of(cells, data.n_items),
            value_range=(float(values.min()), float(values.max())),
            user_means=row_means(cells),
            user_lengths=np.sqrt(row_squares(centred(cells) if self._measure.centred else cells)),
            user_squares=row_squares(liking).astype(np.float32),
        )

    def propose(self, query: Query, depth: int) -> Rows:
        return propose_linked(self._tables, self._neighbours(query), depth, self._totals())

    def score(self, query: Query, candidates: Rows) -> Floats:
        return score_linked(self._tables, self._neighbours(query), candidates, self._totals())

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        return self._estimates(histories, askers, items).predictions(self.name)

    def working(self, history: Histories, item: int) -> list[Term]:
        estimates = self._estimates(history, np.zeros(1, np.int32), np.array([item], np.int32))
        return estimates.working(of_users=True)

    def summary(self) -> dict[str, Any]:
        return {"searched_cells": len(self._members.holders.columns)}

    def _estimates(self, histories: Histories, askers: Positions, items: Positions) -> Estimates:
        members, settings, users = self._members, self.settings, histories.users
        order = np.lexsort((askers, users[askers]))
        found = nearest_holders(
            members,
            histories.cells,
            users,
            askers[order].astype(np.int64),
            items[order].astype(np.int32),
            self._measure,
            settings.neighbours,
            settings.negative,
            SLOTS.zeros(len(members.means)),
        ).take(np.argsort(order))
        neighbours = members.holders.columns[found.columns]
        values = members.holders.values[found.columns].astype(np.float64)
        opinions = Opinions(found._replace(columns=neighbours), values, members.means[neighbours])
        own_means = user_means(histories.cells)[askers]
        return Estimates(own_means, items, opinions, self.placed.means, self.placed.value_range)

    def _neighbours(self, query: Query) -> Rows:
        """The users whose entries make each list, with their weights."""
        if (anchors := query.anchors) is not None:
            return self._takers(anchors)
        members, count = self._members, self.settings.neighbours
        slots = SLOTS.zeros(len(members.means))
        found = nearest(members, query.cells, query.histories.users, self._measure, count, slots)
        return found.with_values(found.values**3)

    def _takers(self, items: Positions) -> Rows:
        """Each item's last users, as many as `max_reads` allows."""
        takers, lent = self._members.holders.take(items), self._tables[0].starts
        reads = starts_of(lent[takers.columns + 1] - lent[takers.columns])
        to_end = np.repeat(reads[takers.starts[1:]], takers.lengths) - reads[:-1]
        takers = takers.where(to_end <= self.settings.max_reads)
        means = self._members.means[takers.columns] if self.kind == "ratings" else 0
        squares = self.placed.user_squares[takers.columns]
        return takers.with_values((takers.values - means) / np.where(squares, squares, np.inf))

    def _totals(self) -> Floats:
        return TOTALS.zeros(self._members.holders.height)

    @cached_property
    def _tables(self) -> Tables:
        return self.placed.by_user, NO_LINKS

    @cached_property
    def _members(self) -> Members:
        placed = self.placed
        return Members(placed.by_item, placed.user_means, placed.user_lengths)

    @cached_property
    def _measure(self) -> Measure:
        settings, similarity = self.settings, self.settings.similarity_on(self.kind)
        return Measure(
            pearson=similarity == "pearson",
            centred=similarity == "adjusted-cosine",
            shrinkage=float(settings.shrinkage),
            min_support=settings.min_support,
            max_reads=settings.max_reads,
        )
