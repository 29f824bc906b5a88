"""C5: co-clustering of users and items (George and Merugu, ICDM 2005).

    value = block mean + user mean + item mean - user-cluster mean - item-cluster mean

That is the published form. By default the means are shrunk and the block term is averaged over the
restarts: see `twinbeat.models.c5.shrinking`. The other bases and the other loss are in
`twinbeat.models.c5.family`.

Users are the rows of the matrix and items are its columns.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from twinbeat.core.rows import UNKNOWN, Doubles, Floats, Labels, Positions, Rows, look_up
from twinbeat.core.schema import Section
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.query import Query
from twinbeat.models.base import Model, Predictions, Term
from twinbeat.models.c5.c5_state import FittedC5, PlacedC5
from twinbeat.models.c5.cohorts import Cohorts
from twinbeat.models.c5.family import Basis, Loss, Member
from twinbeat.models.c5.family_predictor import FamilyPredictor, column_terms
from twinbeat.models.c5.newcomers import with_items, with_members
from twinbeat.models.c5.placement import Placement, place
from twinbeat.models.c5.predictor import Predictor, UserItems, Users
from twinbeat.models.c5.shrunk_predictor import ShrunkPredictor
from twinbeat.models.c5.statistics import Side, ratio
from twinbeat.models.factorisation.biases import Biases

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

SOURCES = np.array(
    ["c5:global-mean", "c5:item-mean", "c5:user-mean", "c5:both-means", "c5"], object
)
AVERAGED_RESTARTS, RESTARTS = 32, 8
CELL_BUDGET = 16_000_000
"""Where only the best restart is kept, they read about this many cells between them."""
FALLBACK_REASON = "does well with users in general"


class C5Settings(Section):
    form: Literal["shrunk", "published"] = Field(
        "shrunk", description="The published form shrinks nothing and keeps one restart."
    )
    basis: Basis = Field("C5", description="Which means make a prediction.")
    loss: Loss = Field("squared", description="I-divergence multiplies, and needs values from 0.")
    item_clusters: int = Field(15, ge=1, le=256, description="Clusters of items.")
    user_clusters: int = Field(16, ge=1, le=256, description="Clusters of users.")
    restarts: int | None = Field(
        None,
        ge=1,
        le=1000,
        description="Random starts; by default 32 for shrunk, squared C5, else 2 to 8.",
    )
    iterations: int = Field(20, ge=1, le=1000, description="The most sweeps from each start.")
    min_cells: int = Field(3, ge=1, description="Cells that a new arrival needs to get a cluster.")

    def member(self, kind: Kind) -> Member:
        """Clicks have no missing cell, so none is guessed and nothing is shrunk."""
        return Member(self.basis, self.loss, self.form == "shrunk" and kind != "clicks")


class C5(Model):
    name = "c5"
    needs = frozenset({"users"})
    predicts_values = True
    shrinks_values = True
    explains = frozenset({"clicks", "ratings", "counts"})
    reason = "suits the user's cluster"

    settings: C5Settings
    fitted: FittedC5
    placed: PlacedC5

    @classmethod
    def fit(cls, data: Dataset, settings: C5Settings, seed: int) -> FittedC5:
        from twinbeat.models.c5.solvers import fit_clusters  # Queries do without numba.

        member, shape = (
            settings.member(data.kind),
            (settings.user_clusters, settings.item_clusters),
        )
        affordable = int(np.clip(CELL_BUDGET // max(len(data.cells.columns), 1), 2, RESTARTS))
        restarts = settings.restarts or (
            AVERAGED_RESTARTS if member.averages_restarts else affordable
        )
        return fit_clusters(data, member, shape, restarts, settings.iterations, seed)

    @classmethod
    def aligned(cls, fitted: FittedC5, previous: FittedC5) -> FittedC5:
        from twinbeat.models.c5.alignment import aligned

        return aligned(fitted, previous)

    def place(self, arrivals: Arrivals) -> PlacedC5:
        """The means are summed afresh, which is also right after a change or a removal."""
        from twinbeat.core.grouping import transpose

        by_user, member = arrivals.data.cells, self._member
        member.check(by_user)
        by_item = transpose(by_user, arrivals.data.n_items)
        users, items = self.fitted.user_clusters, self.fitted.item_clusters
        if self.placed:
            users, items = _joined(users, self.placed.rows), _joined(items, self.placed.columns)
        shape = self.settings.user_clusters, self.settings.item_clusters
        whole, least = self.kind == "clicks", self.settings.min_cells
        shrinkage = self.fitted.shrinkage
        biases = shrinkage and Biases.of(by_user, by_item.height, shrinkage.strengths)

        def by_formula(view: Placement, cells: Rows, by_column: Rows) -> Positions:
            terms = column_terms(member, view, by_column)
            return FamilyPredictor(view, by_column.lengths, least, member, terms).best_clusters(
                cells
            )

        choose = None if member.classic else by_formula
        cells, learned = (by_user, by_item), shrinkage and shrinkage.interactions
        state = place(cells, (users, items), shape, whole, least, biases, learned, choose)
        values = np.array([0, 1]) if whole or not len(by_user.values) else by_user.values
        placed = PlacedC5(
            state.rows,
            state.columns,
            state.blocks,
            Cohorts.of(state.transposed, by_item),
            unseen_mean=state.blocks.mean + (biases.unseen if biases else 0),
            item_counts=by_item.lengths,
            value_range=(float(values.min()), float(values.max())),
        )
        if not shrinkage:
            return placed._replace(column_terms=column_terms(member, state, by_item))
        positions = np.arange(by_item.height, dtype=np.int32)
        columns = shrinkage.restarts.transposed.assignments(
            positions, by_item, state.columns.means, state.transposed, least
        )
        return placed._replace(restart_columns=columns)

    def update(self, increment: Increment) -> PlacedC5:
        """A user who has no cluster needs none here: one is found whenever they ask."""
        from twinbeat.core.grouping import transpose

        placed, histories = self.placed, increment.data.histories
        values = np.append(
            placed.value_range, [] if self.kind == "clicks" else histories.cells.values
        )
        placed = placed._replace(value_range=(float(values.min()), float(values.max())))
        items = np.flatnonzero(increment.due).astype(np.int32)
        items = items[self._predictor.item_clusters(items) == self.settings.item_clusters]
        takers = transpose(histories.cells, increment.data.n_items).take(items)
        items, takers = items[takers.lengths > 0], takers.take(np.flatnonzero(takers.lengths))
        if not len(items):
            return placed
        users, state = self._predictor.users(histories), self.placement
        rows = with_members(
            state.rows, histories.users, users.clusters, users.levels, state.blocks.mean
        )
        takers = takers._replace(columns=histories.users[takers.columns])
        known = placed, replace(state, rows=rows), self.fitted.shrinkage
        return with_items(*known, items, takers, self.settings.min_cells)

    @property
    def can_update(self) -> bool:
        """The other members of the family need every user's cells to choose an item's cluster."""
        return self._member.classic

    def propose(self, query: Query, depth: int) -> Rows:
        if (anchors := query.anchors) is not None:
            return self.placed.cohorts.nearest(anchors, depth)
        return self._predictor.propose(self._askers(query), depth)

    def score(self, query: Query, candidates: Rows) -> Floats:
        if (anchors := query.anchors) is not None:
            return self.placed.cohorts.closeness(anchors[candidates.owners], candidates.columns)
        pairs = UserItems(self._askers(query), candidates.owners, candidates.columns)
        known = np.logical_and(*self._predictor.known(pairs))
        return np.where(known, self._predictor.scores(pairs), np.nan).astype(np.float32)

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        pairs = self._pairs(histories, askers, items)
        values = self._running(self._predictor.terms(pairs))[-1]
        return Predictions(values.clip(*self.placed.value_range), self._labels(pairs))

    def working(self, history: Histories, item: int) -> list[Term]:
        """Where terms multiply, a line's contribution is what its factor adds to the product."""
        pair = self._pairs(history, np.zeros(1, np.int32), np.array([item], np.int32))
        terms = {name: t for name, t in self._predictor.terms(pair).items() if not np.isnan(t[0])}
        totals = self._running(terms)[:, 0]
        steps = np.diff(totals, prepend=0).tolist()
        lines = []
        for (name, level), step in zip(terms.items(), steps, strict=True):
            figures = {"factor": float(np.exp(level[0]))} if self._member.multiplies else {}
            lines.append(Term(name, step, figures=figures))
        if excess := float(totals[-1].clip(*self.placed.value_range) - totals[-1]):
            lines.append(Term("clipped to the observed range", excess))
        return lines

    def sources(self, query: Query, chosen: Rows) -> Labels:
        if query.anchors is not None:
            return super().sources(query, chosen)
        return self._labels(self._pairs(query.histories, chosen.owners, chosen.columns))

    def reasons(self, history: Histories, items: Positions) -> list[str]:
        """It falls back on means where the user or the item has no cluster."""
        labels = self.sources(Query(history), Rows.repeating(items, items, 1))
        return [self.reason if label == self.name else FALLBACK_REASON for label in labels]

    def describe_item(self, item: int) -> dict[str, Any]:
        cluster = int(self._predictor.item_clusters(np.array([item], np.int32))[0])
        return {"cluster": cluster if cluster < self.settings.item_clusters else "transitional"}

    def summary(self) -> dict[str, Any]:
        fitted, runs = self.fitted, self.fitted.objectives
        summary: dict[str, Any] = {"objective": min(map(min, runs)), "objectives": runs}
        if shrinkage := fitted.shrinkage:
            summary["user_strength"], summary["item_strength"] = shrinkage.strengths.tolist()
            summary["joint_weight"], summary["lone_weight"] = shrinkage.weights.tolist()
        if not self.placed:
            return summary
        counts, sums = (table[:-1, :-1] for table in self.placed.blocks)
        summary["block_means"] = np.where(counts > 0, ratio(sums, counts), np.array(None)).tolist()
        for name, side, clusters in (
            ("user", self.placed.rows, fitted.user_clusters),
            ("item", self.placed.columns, fitted.item_clusters),
        ):
            new = look_up(clusters, np.arange(len(side.means)), UNKNOWN) == UNKNOWN
            placed = new & (side.clusters < len(side.sizes) - 1)
            summary[f"{name}_cluster_sizes"] = side.sizes[:-1].astype(int).tolist()
            summary[f"{name}s_placed"] = int(placed.sum())
            summary[f"{name}s_transitional"] = int(side.sizes[-1])
        return summary

    @cached_property
    def placement(self) -> Placement:
        placed, shrinkage = self.placed, self.fitted.shrinkage
        learned = shrinkage and shrinkage.interactions
        return Placement(placed.rows, placed.columns, placed.blocks, self.kind == "clicks", learned)

    @cached_property
    def _member(self) -> Member:
        return self.settings.member(self.kind)

    @cached_property
    def _predictor(self) -> Predictor:
        placed, shrinkage = self.placed, self.fitted.shrinkage
        known = self.placement, placed.item_counts, self.settings.min_cells
        if not shrinkage or placed.restart_columns is None:
            return FamilyPredictor(*known, self._member, placed.column_terms)
        restarts = shrinkage.restarts._replace(columns=placed.restart_columns)
        return ShrunkPredictor(*known, shrinkage._replace(restarts=restarts), placed.unseen_mean)

    def _askers(self, query: Query) -> Users:
        return query.once(self, lambda asked: self._predictor.users(asked.histories))

    def _pairs(self, histories: Histories, rows: Positions, items: Positions) -> UserItems:
        return UserItems(self._predictor.users(histories), rows, items)

    def _running(self, terms: dict[str, Doubles]) -> Doubles:
        """The predictions after each of the terms."""
        return self._member.value(np.nancumsum(list(terms.values()), axis=0))

    def _labels(self, pairs: UserItems) -> Labels:
        has_user, has_item = self._predictor.known(pairs)
        clustered = self._predictor.clustered(pairs.user_clusters, pairs.items)
        labels: Labels = SOURCES[2 * has_user + has_item + clustered]
        return labels


def _joined(fitted: Positions, side: Side) -> Positions:
    """The fitted clusters, and those that arrivals have been given since."""
    positions = np.arange(max(len(fitted), len(side.clusters)))
    fitted = look_up(fitted, positions, UNKNOWN)
    return np.where(fitted == UNKNOWN, look_up(side.clusters, positions, UNKNOWN), fitted)
