"""C5: co-clustering of users and items (George and Merugu, ICDM 2005).

    value = block mean + user mean + item mean - user-cluster mean - item-cluster mean

That is the published form. By default the means are shrunk and the block term is averaged over the
restarts: see `twinbeat.models.c5.shrinking`. The other bases and the other loss are in
`twinbeat.models.c5.family`.

Users are the rows of the matrix and items are its columns.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from twinbeat.core.rows import UNKNOWN, Arrays, Doubles, Floats, Labels, Positions, Rows, look_up
from twinbeat.core.schema import Section
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.query import Anchors, Query
from twinbeat.models.base import Arrivals, Model, Predictions, Term
from twinbeat.models.c5.cohorts import Cohorts
from twinbeat.models.c5.family import Basis, Loss, Member
from twinbeat.models.c5.family_predictor import FamilyPredictor, column_arrays
from twinbeat.models.c5.placement import Placement, place
from twinbeat.models.c5.predictor import Predictor, UserItems
from twinbeat.models.c5.restarts import Restarts
from twinbeat.models.c5.shrunk_predictor import ShrunkPredictor
from twinbeat.models.c5.statistics import Side, ratio
from twinbeat.models.factorisation.biases import Biases

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

SOURCES = np.array(
    ["c5:global-mean", "c5:item-mean", "c5:user-mean", "c5:both-means", "c5"], object
)
AVERAGED_RESTARTS, RESTARTS = 32, 8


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
        description="Random starts; by default 32 for shrunk, squared C5, else 8.",
    )
    iterations: int = Field(20, ge=1, le=1000, description="The most sweeps from each start.")
    min_cells: int = Field(3, ge=1, description="Cells that a new arrival needs to get a cluster.")

    def member(self, kind: Kind) -> Member:
        """Clicks have no missing cell, so none is guessed and nothing is shrunk."""
        return Member(self.basis, self.loss, self.form == "shrunk" and kind != "clicks")


class C5(Model[C5Settings]):
    name = "c5"
    Settings = C5Settings
    needs = frozenset({"users"})
    predicts_values = True

    @classmethod
    def fit(cls, data: Dataset, settings: C5Settings, seed: int) -> Arrays:
        from twinbeat.models.c5.solvers import fit_arrays  # Queries do without numba.

        member, shape = settings.member(data.kind), (settings.user_clusters, settings.item_clusters)
        restarts = settings.restarts or (AVERAGED_RESTARTS if member.votes else RESTARTS)
        return fit_arrays(data, member, shape, restarts, settings.iterations, seed)

    @classmethod
    def aligned(cls, fitted: Arrays, previous: Arrays) -> Arrays:
        from twinbeat.models.c5.alignment import aligned

        return aligned(fitted, previous)

    def place(self, arrivals: Arrivals) -> Arrays:
        """The means are summed afresh, which is also right after a change or a removal."""
        from twinbeat.core.grouping import transpose

        by_user, member = arrivals.data.cells, self._member
        member.check(by_user)
        by_item = transpose(by_user, arrivals.data.n_items)
        users, items = self.fitted["user_clusters"], self.fitted["item_clusters"]
        if self.placed:
            users, items = _joined(users, self._state.rows), _joined(items, self._state.columns)
        shape = self.settings.user_clusters, self.settings.item_clusters
        whole, least = self.kind == "clicks", self.settings.min_cells
        biases, learned = None, self.fitted.get("interactions")
        if member.votes:
            biases = Biases.of(by_user, by_item.height, self.fitted["strengths"])

        def by_formula(view: Placement, cells: Rows, by_column: Rows) -> Positions:
            arrays = column_arrays(member, view, by_column)
            return FamilyPredictor(view, arrays, least, member).best_clusters(cells)

        choose = None if member.classic else by_formula
        cells = by_user, by_item
        state = place(cells, (users, items), shape, whole, least, biases, learned, choose)
        values = np.array([0, 1]) if whole or not len(by_user.values) else by_user.values
        placed: Arrays = {
            **state.pack(),
            **Cohorts.of(state.transposed, by_item)._asdict(),
            "unseen_mean": np.array([state.blocks.mean + (biases.unseen if biases else 0)]),
            "item_counts": by_item.lengths,
            "value_range": np.array([values.min(), values.max()], np.float64),
        }
        if not member.votes:
            return placed | column_arrays(member, state, by_item)
        positions = np.arange(by_item.height, dtype=np.int32)
        placed["committee_columns"] = Restarts.unpack(self.fitted).transposed.assignments(
            positions, by_item, state.columns.means, state.transposed, least
        )
        return placed

    def propose(self, query: Query, depth: int) -> Rows:
        if isinstance(query, Anchors):
            return Cohorts.unpack(self.placed).nearest(query.items, depth)
        return self._predictor.propose(query, depth)

    def score(self, query: Query, candidates: Rows) -> Floats:
        if isinstance(query, Anchors):
            anchors = query.items[candidates.owners]
            return Cohorts.unpack(self.placed).closeness(anchors, candidates.columns)
        pairs = self._pairs(query, candidates.owners, candidates.columns)
        known = np.logical_and(*self._predictor.known(pairs))
        return np.where(known, self._predictor.scores(pairs), np.nan).astype(np.float32)

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        pairs = self._pairs(histories, askers, items)
        values = self._running(self._predictor.terms(pairs))[-1]
        return Predictions(values.clip(*self.placed["value_range"]), self._labels(pairs))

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
        if excess := float(totals[-1].clip(*self.placed["value_range"]) - totals[-1]):
            lines.append(Term("clipped to the observed range", excess))
        return lines

    def sources(self, query: Query, chosen: Rows) -> Labels:
        if isinstance(query, Anchors):
            return super().sources(query, chosen)
        return self._labels(self._pairs(query, chosen.owners, chosen.columns))

    def describe_item(self, item: int) -> dict[str, Any]:
        cluster = int(self._predictor.item_clusters(np.array([item], np.int32))[0])
        return {"cluster": cluster if cluster < self.settings.item_clusters else "transitional"}

    def summary(self) -> dict[str, Any]:
        runs = np.split(self.fitted["objectives"], np.cumsum(self.fitted["objective_counts"])[:-1])
        summary: dict[str, Any] = {
            "objective": float(self.fitted["objectives"].min()),
            "objectives": [run.tolist() for run in runs],
        }
        if self._member.votes:
            summary["user_strength"], summary["item_strength"] = self.fitted["strengths"].tolist()
            summary["joint_weight"], summary["lone_weight"] = self.fitted["weights"].tolist()
        if not self.placed:
            return summary
        counts, sums = (table[:-1, :-1] for table in self._state.blocks)
        summary["block_means"] = np.where(counts > 0, ratio(sums, counts), np.array(None)).tolist()
        for name, side in ("user", self._state.rows), ("item", self._state.columns):
            fitted = look_up(self.fitted[f"{name}_clusters"], np.arange(len(side.means)), UNKNOWN)
            placed = (fitted == UNKNOWN) & (side.clusters < len(side.sizes) - 1)
            summary[f"{name}_cluster_sizes"] = side.sizes[:-1].astype(int).tolist()
            summary[f"{name}s_placed"] = int(placed.sum())
            summary[f"{name}s_transitional"] = int(side.sizes[-1])
        return summary

    @cached_property
    def _state(self) -> Placement:
        return Placement.unpack(self.placed, self.kind == "clicks", self.fitted.get("interactions"))

    @cached_property
    def _member(self) -> Member:
        return self.settings.member(self.kind)

    @cached_property
    def _predictor(self) -> Predictor:
        known = self._state, self.fitted | self.placed, self.settings.min_cells
        if self._member.votes:
            return ShrunkPredictor(*known)
        return FamilyPredictor(*known, self._member)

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
