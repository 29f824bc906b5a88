"""User-based nearest neighbours (Resnick, Iacovou, Suchak, Bergstrom and Riedl, CSCW 1994).

    value(u, b) = mean(u) + Σ s(u, v) · (r(v, b) - mean(v)) / Σ |s(u, v)|, over the nearest v with b
    score(u, b) = Σ s(u, v)³ · x(v, b), over the nearest v of all
    score(a, b) = Σ y(v, a) · x(v, b) / |y(v)|², over the users v who took a

y is 1 for clicks, log1p of a count, or a rating less its user's mean; x is y, faded by its age.
Nothing is learned: neighbours are found for each question, in the matrix of the last placement.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import (
    UNKNOWN,
    Doubles,
    Floats,
    Positions,
    Rows,
    look_up,
    places_in,
    starts_of,
)
from twinbeat.core.scratch import SLOTS, TOTALS
from twinbeat.core.top_k import best_of_rows
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.recency import fading
from twinbeat.models.base import Model, Predictions, Term
from twinbeat.models.knn.estimates import Estimates, ItemMeans, Opinions, user_means
from twinbeat.models.knn.similarities import SimilaritySettings
from twinbeat.models.knn.user_search import Measure, Members, nearest, nearest_holders
from twinbeat.models.linked import Tables, propose_linked, score_linked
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


@dataclass(frozen=True)
class UserMatrix:
    by_item: Rows
    by_user: Rows
    """x of the formulas."""
    means: ItemMeans
    value_range: tuple[float, float]
    user_means: Doubles
    user_lengths: Doubles
    user_squares: Floats

    @property
    def members(self) -> Members:
        return Members(self.by_item, self.user_means, self.user_lengths)


@dataclass(frozen=True)
class PlacedUsers(UserMatrix):
    """A row for each position. A user who has changed since has a newer one in `changes`."""

    changes: UserMatrix | None = None
    changed_users: Positions = field(default_factory=lambda: np.zeros(0, np.int32))


class UserKnn(Model):
    name = "user-knn"
    needs = frozenset({"users"})
    predicts_values = True
    explains = frozenset({"ratings", "counts"})  # A neighbour's click is always 1.
    reason = "taken by people with a similar history"

    settings: UserKnnSettings
    fitted: None
    placed: PlacedUsers

    @classmethod
    def fit(cls, data: Dataset, settings: UserKnnSettings, seed: int) -> None:
        settings.similarity_on(data.kind)

    def place(self, arrivals: Arrivals) -> PlacedUsers:
        return PlacedUsers(**vars(self._matrix(arrivals.data.histories, arrivals.data.n_items)))

    def update(self, increment: Increment) -> PlacedUsers:
        changed = increment.changed_users
        if not len(changed):
            return self.placed
        changes = self._matrix(changed, increment.data.n_items, self.placed.value_range)
        return replace(self.placed, changes=changes, changed_users=changed.users)

    def propose(self, query: Query, depth: int) -> Rows:
        return propose_linked(
            self._tables, query.once(self, self._neighbours), depth, self._totals()
        )

    def score(self, query: Query, candidates: Rows) -> Floats:
        return score_linked(
            self._tables, query.once(self, self._neighbours), candidates, self._totals()
        )

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        return self._estimates(histories, askers, items).predictions(self.name)

    def working(self, history: Histories, item: int) -> list[Term]:
        estimates = self._estimates(history, np.zeros(1, np.int32), np.array([item], np.int32))
        return estimates.working(of_users=True)

    def summary(self) -> dict[str, Any]:
        return {"searched_cells": len(self.placed.by_item.columns)}

    def _matrix(
        self, histories: Histories, n_items: int, usual: tuple[float, float] = (0, 0)
    ) -> UserMatrix:
        cells, settings = histories.cells, self.settings
        liking, limit = strengths(cells, self.kind), min(settings.max_entries, settings.max_reads)
        faded = liking.with_values(liking.values * fading(histories.ages, settings.decay))
        values = cells.values if len(cells.values) else np.array(usual)
        return UserMatrix(
            by_item=newest(transpose(cells, n_items), limit),
            by_user=newest(faded, limit),
            means=ItemMeans.of(cells, n_items),
            value_range=(float(values.min()), float(values.max())),
            user_means=row_means(cells),
            user_lengths=np.sqrt(row_squares(centred(cells) if self._measure.centred else cells)),
            user_squares=row_squares(liking).astype(np.float32),
        )

    def _estimates(self, histories: Histories, askers: Positions, items: Positions) -> Estimates:
        placed, settings = self.placed, self.settings
        order = np.lexsort((askers, histories.users[askers]))
        asked = askers[order].astype(np.int64), items[order].astype(np.int32), self._measure

        def opinions_in(matrix: UserMatrix, own: Positions) -> Opinions:
            limits = settings.neighbours, settings.negative, SLOTS.zeros(len(matrix.user_means))
            found = nearest_holders(matrix.members, histories.cells, own, *asked, *limits)
            found = found.take(np.argsort(order))
            users = matrix.by_item.columns[found.columns]
            values = matrix.by_item.values[found.columns].astype(np.float64)
            return Opinions(found._replace(columns=users), values, matrix.user_means[users])

        opinions, means, limits = (
            opinions_in(placed, histories.users),
            placed.means,
            placed.value_range,
        )
        if changes := placed.changes:
            newer = opinions_in(changes, places_in(placed.changed_users, histories.users))
            opinions = opinions.replacing(placed.changed_users, newer, settings.neighbours)
            means = self._means
            limits = min(limits[0], changes.value_range[0]), max(limits[1], changes.value_range[1])
        return Estimates(user_means(histories.cells)[askers], items, opinions, means, limits)

    def _neighbours(self, query: Query) -> Rows:
        """The rows of `_tables` whose entries make each list, with their weights."""
        if (anchors := query.anchors) is not None:
            return self._from_both(lambda matrix, _: self._takers(matrix, anchors), anchors)
        count = self.settings.neighbours

        def search(matrix: UserMatrix, own: Positions) -> Rows:
            slots = SLOTS.zeros(len(matrix.user_means))
            return nearest(matrix.members, query.cells, own, self._measure, count, slots)

        found = self._from_both(search, query.histories.users)
        found = best_of_rows(found, count) if self.placed.changes else found
        return found.with_values(found.values**3)

    def _from_both(self, find: Callable[[UserMatrix, Positions], Rows], own: Positions) -> Rows:
        """`find` gets a matrix and the askers' rows in it. Changed rows are numbered last."""
        placed, found = self.placed, find(self.placed, own)
        if not placed.changes:
            return found
        newer = find(placed.changes, places_in(placed.changed_users, own))
        found = found.where(places_in(placed.changed_users, found.columns) == UNKNOWN)
        return found.beside(newer._replace(columns=newer.columns + placed.by_user.height))

    def _takers(self, matrix: UserMatrix, items: Positions) -> Rows:
        """Each item's last users, as many as `max_reads` allows."""
        takers = matrix.by_item.take(items)
        reads = starts_of(matrix.by_user.lengths_of(takers.columns))
        to_end = np.repeat(reads[takers.starts[1:]], takers.lengths) - reads[:-1]
        takers = takers.where(to_end <= self.settings.max_reads)
        means = matrix.user_means[takers.columns] if self.kind == "ratings" else 0
        squares = matrix.user_squares[takers.columns]
        return takers.with_values((takers.values - means) / np.where(squares, squares, np.inf))

    def _totals(self) -> Floats:
        return TOTALS.zeros((self.placed.changes or self.placed).by_item.height)

    @cached_property
    def _tables(self) -> Tables:
        rows, changes = self.placed.by_user, self.placed.changes
        if not changes:
            return Tables(rows)
        starts = np.zeros(rows.height + len(changes.by_user.starts), np.int64)  # Mostly untouched.
        starts[rows.height :] = changes.by_user.starts
        return Tables(rows, changes.by_user._replace(starts=starts))

    @cached_property
    def _means(self) -> ItemMeans:
        """An item that only changed users have takes its mean from them."""
        assert self.placed.changes
        older, newer = self.placed.means, self.placed.changes.means
        items = np.arange(len(newer.raters))
        raters, means = look_up(older.raters, items, 0), look_up(older.item_means, items, 0)
        return older._replace(
            raters=np.maximum(raters, newer.raters),
            item_means=np.where(raters, means, newer.item_means),
        )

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
