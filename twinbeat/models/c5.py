"""C5: co-clustering of users and items (George and Merugu, ICDM 2005).

    value = block mean + user mean + item mean - user-cluster mean - item-cluster mean

That is the published form. By default the means are shrunk and the block term is averaged over the
restarts: see `twinbeat.coclustering.shrinking`.

Users are the rows of the matrix and items are its columns.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.coclustering.cohorts import Cohorts
from twinbeat.coclustering.committee import Committee, trust
from twinbeat.coclustering.placement import Placement, place
from twinbeat.coclustering.statistics import Side, ratio
from twinbeat.factorisation.biases import Biases, sum_rows
from twinbeat.models.base import Arrivals, Model, Predictions
from twinbeat.query import Anchors, Histories, Query
from twinbeat.rows import (
    UNKNOWN,
    Arrays,
    Doubles,
    Floats,
    Labels,
    Mask,
    Offsets,
    Positions,
    Rows,
    look_up,
)
from twinbeat.schema import Section

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset

SOURCES = np.array(
    ["c5:global-mean", "c5:item-mean", "c5:user-mean", "c5:both-means", "c5"], object
)
RESTARTS = {"shrunk": 32, "published": 8}


class C5Settings(Section):
    form: Literal["shrunk", "published"] = Field(
        "shrunk", description="The published form shrinks nothing and keeps one restart."
    )
    item_clusters: int = Field(15, ge=1, le=256, description="Clusters of items.")
    user_clusters: int = Field(16, ge=1, le=256, description="Clusters of users.")
    restarts: int | None = Field(
        None, ge=1, le=1000, description="Random starts; by default 32 if shrunk, else 8."
    )
    iterations: int = Field(20, ge=1, le=1000, description="The most sweeps from each start.")
    min_cells: int = Field(3, ge=1, description="Cells that a new arrival needs to get a cluster.")


class Standing(NamedTuple):
    """What is known of some users, or of some items."""

    clusters: Positions
    means: Doubles
    counts: Offsets

    @property
    def known(self) -> Mask:
        return self.counts > 0

    def take(self, rows: Positions) -> Standing:
        return Standing(self.clusters[rows], self.means[rows], self.counts[rows])


class C5(Model[C5Settings]):
    name = "c5"
    Settings = C5Settings
    needs = frozenset({"users"})
    predicts_values = True

    @classmethod
    def fit(cls, data: Dataset, settings: C5Settings, seed: int) -> Arrays:
        # Queries do without numba.
        from twinbeat.coclustering.shrinking import train_shrunk
        from twinbeat.coclustering.training import Problem, best_of_runs, train

        whole = data.kind == "clicks"
        form = "published" if whole else settings.form  # No cell is missing, so none is guessed.
        shape = settings.user_clusters, settings.item_clusters
        search = shape, settings.restarts or RESTARTS[form], settings.iterations, seed
        arrays: Arrays = {}
        if form == "shrunk":
            runs, committee, strengths, weights = train_shrunk(data.cells, data.n_items, *search)
            arrays = committee.pack() | {"strengths": strengths, "weights": weights}
            arrays["interactions"] = np.pad(best_of_runs(runs).interactions, (0, 1))
        else:
            runs = train(Problem.of(data.cells, data.n_items, whole), *search)
        best = best_of_runs(runs)
        return arrays | {
            "user_clusters": best.row_clusters,
            "item_clusters": best.column_clusters,
            "block_means": ratio(best.blocks.sums, best.blocks.counts, best.blocks.mean),
            "objectives": np.concatenate([run.objectives for run in runs]),
            "objective_counts": np.array([len(run.objectives) for run in runs]),
        }

    def place(self, arrivals: Arrivals) -> Arrays:
        """The means are summed afresh, which is also right after a change or a removal."""
        from twinbeat.grouping import transpose

        by_user = arrivals.data.cells
        by_item = transpose(by_user, arrivals.data.n_items)
        users, items = self.fitted["user_clusters"], self.fitted["item_clusters"]
        if self.placed:
            users, items = _joined(users, self._state.rows), _joined(items, self._state.columns)
        shape = self.settings.user_clusters, self.settings.item_clusters
        whole, least = self.kind == "clicks", self.settings.min_cells
        biases = None
        if self._shrunk:
            biases = Biases.of(by_user, by_item.height, self.fitted["strengths"])
        learned = self.fitted.get("interactions")
        state = place((by_user, by_item), (users, items), shape, whole, least, biases, learned)
        values = np.array([0, 1]) if whole or not len(by_user.values) else by_user.values
        placed: Arrays = {
            **state.pack(),
            **Cohorts.of(state.transposed, by_item)._asdict(),
            "unseen_mean": np.array([state.blocks.mean + (biases.unseen if biases else 0)]),
            "item_counts": by_item.lengths,
            "value_range": np.array([values.min(), values.max()], np.float64),
        }
        if self._shrunk:
            positions = np.arange(by_item.height, dtype=np.int32)
            placed["committee_columns"] = Committee.unpack(self.fitted).transposed.seats(
                positions, by_item, state.columns.means, state.transposed, least
            )
        return placed

    def propose(self, query: Query, depth: int) -> Rows:
        if isinstance(query, Anchors):
            return Cohorts.unpack(self.placed).nearest(query.items, depth)
        users, state = self._users(query), self._state
        known = np.flatnonzero(self.placed["item_counts"]).astype(np.int32)
        stock = self._items(known)
        depth = min(depth, len(known))
        # Within a user cluster the scores differ by a constant, so one order serves all.
        orders = np.zeros((len(state.rows.sizes), depth), np.int32)
        for cluster in np.unique(users.clusters[users.known]):
            values = stock.means + self._lone_terms(cluster, stock)
            orders[cluster] = known[np.argpartition(-values, depth - 1)[:depth]]
        items = orders[users.clusters[users.known]].ravel()
        chosen = Rows.of_lengths(users.known * depth, items, np.empty(0))
        return chosen.with_values(self._values(users.take(chosen.owners), self._items(items)))

    def score(self, query: Query, candidates: Rows) -> Floats:
        if isinstance(query, Anchors):
            anchors = query.items[candidates.owners]
            return Cohorts.unpack(self.placed).closeness(anchors, candidates.columns)
        users, items = self._users(query).take(candidates.owners), self._items(candidates.columns)
        scores = np.where(users.known & items.known, self._values(users, items), np.nan)
        return scores.astype(np.float32)

    def predict(self, histories: Histories, items: Positions) -> Predictions:
        pairs = self._users(histories), self._items(items)
        terms = self._joint_terms(histories, items, *pairs) if self._shrunk else None
        values = self._values(*pairs, terms).clip(*self.placed["value_range"])
        return Predictions(values, self._labels(*pairs))

    def sources(self, query: Query, chosen: Rows) -> Labels:
        if isinstance(query, Anchors):
            return super().sources(query, chosen)
        return self._labels(self._users(query).take(chosen.owners), self._items(chosen.columns))

    def describe_item(self, item: int) -> dict[str, Any]:
        cluster = int(self._items(np.array([item], np.int32)).clusters[0])
        return {"cluster": cluster if cluster < self.settings.item_clusters else "transitional"}

    def summary(self) -> dict[str, Any]:
        runs = np.split(self.fitted["objectives"], np.cumsum(self.fitted["objective_counts"])[:-1])
        summary: dict[str, Any] = {
            "objective": float(self.fitted["objectives"].min()),
            "objectives": [run.tolist() for run in runs],
        }
        if self._shrunk:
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

    @property
    def _shrunk(self) -> bool:
        return "strengths" in self.fitted

    def _lone_terms(self, user_clusters: Positions, items: Standing) -> Doubles:
        """Lists use the one best clustering, so that all users of a cluster share an order."""
        terms = self._state.interactions[user_clusters, items.clusters]
        return terms * trust(items.counts) * self.fitted["weights"][1] if self._shrunk else terms

    def _joint_terms(
        self, histories: Histories, positions: Positions, users: Standing, items: Standing
    ) -> Doubles:
        committee = Committee.unpack(self.fitted | self.placed)
        rows = committee.seats(
            histories.users, histories.cells, users.means, self._state, self.settings.min_cells
        )
        columns = look_up(committee.columns, positions, self.settings.item_clusters)
        terms = committee.verdicts(rows, columns) * trust(items.counts) * self.fitted["weights"][0]
        return np.where(self._clustered(users, items), terms, 0.0)

    def _users(self, histories: Histories) -> Standing:
        """A user's mean comes from the history, and so does the cluster of one who has none."""
        state, cells, transitional = self._state, histories.cells, self.settings.user_clusters
        known = cells.lengths > 0
        if self._shrunk:
            gaps = cells.values - self._item_means(cells.columns)
            counts = cells.lengths + self.fitted["strengths"][0]
            means = state.blocks.mean + sum_rows(cells, gaps) / counts
        else:
            counts = known * state.columns.sizes.sum() if state.whole else cells.lengths
            means = ratio(sum_rows(cells, cells.values), counts, state.blocks.mean)
        clusters = look_up(state.rows.clusters, histories.users, transitional)
        clusters[~known] = transitional
        waiting = np.flatnonzero((clusters == transitional) & known)
        clusters[waiting] = state.best_clusters(
            cells.take(waiting), means[waiting], self.settings.min_cells
        )
        return Standing(clusters, means, cells.lengths)

    def _items(self, items: Positions) -> Standing:
        return Standing(
            look_up(self._state.columns.clusters, items, self.settings.item_clusters),
            self._item_means(items),
            look_up(self.placed["item_counts"], items, 0),
        )

    def _item_means(self, items: Positions) -> Doubles:
        return look_up(self._state.columns.means, items, self.placed["unseen_mean"][0])

    def _values(self, users: Standing, items: Standing, terms: Doubles | None = None) -> Doubles:
        terms = self._lone_terms(users.clusters, items) if terms is None else terms
        return items.means + terms + (users.means - self._state.blocks.mean)

    def _clustered(self, users: Standing, items: Standing) -> Mask:
        shape = self.settings.user_clusters, self.settings.item_clusters
        return (users.clusters < shape[0]) & (items.clusters < shape[1])

    def _labels(self, users: Standing, items: Standing) -> Labels:
        labels: Labels = SOURCES[2 * users.known + items.known + self._clustered(users, items)]
        return labels


def _joined(fitted: Positions, side: Side) -> Positions:
    """The fitted clusters, and those that arrivals have been given since."""
    positions = np.arange(max(len(fitted), len(side.clusters)))
    fitted = look_up(fitted, positions, UNKNOWN)
    return np.where(fitted == UNKNOWN, look_up(side.clusters, positions, UNKNOWN), fitted)
