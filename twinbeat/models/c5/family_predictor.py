"""Answers from the means of one clustering, by the formula of any member of the family."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinbeat.core.rows import Doubles, Positions, Rows, look_up
from twinbeat.data.histories import Histories
from twinbeat.models.c5.c5_state import ColumnTerms
from twinbeat.models.c5.family import Levels, Member, intersections
from twinbeat.models.c5.placement import Placement
from twinbeat.models.c5.predictor import Predictor, UserItems, Users
from twinbeat.models.c5.statistics import Blocks, ratio

TIE_BREAK = 1e-3
"""C2 gives a whole block one value, so its lists add this share of the item's own level."""


def column_terms(member: Member, state: Placement, by_column: Rows) -> ColumnTerms | None:
    if member.classic:
        return None
    levels = Levels.of(member, state.blocks).transposed
    parts = intersections(by_column, state.rows, state.whole)
    terms = levels.row_terms(parts, state.columns.clusters)
    # Only in C6 does a column's term differ from one row cluster to the next.
    terms = np.ascontiguousarray(terms if member.basis == "C6" else terms[:, :1])
    return ColumnTerms(levels.own(parts), terms)


@dataclass(frozen=True)
class FamilyPredictor(Predictor):
    member: Member
    columns: ColumnTerms | None

    def users(self, histories: Histories) -> Users:
        parts = intersections(histories.cells, self.state.columns, self.state.whole)
        clusters, waiting = self._placed_clusters(histories)
        if len(waiting):
            clusters[waiting] = self.best_clusters(histories.cells.take(waiting))
        return Users(histories, clusters, self._levels.own(parts), parts)

    def best_clusters(self, cells: Rows) -> Positions:
        """Each row's cluster of least loss, given `min_cells` cells in clustered columns."""
        state, transitional = self.state, len(self.state.rows.sizes) - 1
        parts = intersections(cells, state.columns, state.whole)
        if self.member.classic:
            means = ratio(parts.sums.sum(axis=1), parts.counts.sum(axis=1))
            return state.best_clusters(cells, means, self.min_cells)
        cells = cells.where(self.item_clusters(cells.columns) < len(state.columns.sizes) - 1)
        terms = self._levels.row_terms(parts, np.full(cells.height, transitional, np.int32))
        costs = self._levels.costs(cells, terms, self._column_terms, state.columns, state.whole)
        costs[:, state.rows.sizes[:-1] == 0] = np.inf
        ready = cells.lengths >= self.min_cells
        return np.where(ready, costs.argmin(axis=1), transitional).astype(np.int32)

    def groups(self, items: Positions) -> list[Positions]:
        if self.member.basis == "C5" or not len(items):
            return [items]
        clusters = self.item_clusters(items)
        return [items[clusters == cluster] for cluster in np.unique(clusters)]

    def appeal(self, user_clusters: Positions, items: Positions) -> Doubles:
        lifts = self._item_levels(items) - self._levels.overall
        terms = self._levels.block_terms[user_clusters, self.item_clusters(items)]
        if self.member.basis == "C2":
            terms = terms + TIE_BREAK * lifts
        terms = terms + self._item_terms(user_clusters, items)
        return np.where(self.clustered(user_clusters, items), terms, lifts)

    def scores(self, pairs: UserItems) -> Doubles:
        clustered = self.clustered(pairs.user_clusters, pairs.items)
        own = np.where(clustered, self._user_terms(pairs), pairs.users.levels[pairs.owners])
        return self.member.value(own + self.appeal(pairs.user_clusters, pairs.items))

    def terms(self, pairs: UserItems) -> dict[str, Doubles]:
        levels, g, h = self._levels, pairs.user_clusters, self.item_clusters(pairs.items)
        clustered, (has_user, has_item) = self.clustered(g, pairs.items), self.known(pairs)
        user, item = self._user_terms(pairs), self._item_terms(g, pairs.items)
        formula = {
            "C2": {"block mean": levels.blocks[g, h]},
            "C5": {
                "block mean": levels.blocks[g, h],
                "user mean": user,
                "item mean": item,
                "user-cluster mean": -levels.rows[g],
                "item-cluster mean": -levels.columns[h],
            },
            "C6": {
                "user's mean in the item cluster": user,
                "item's mean in the user cluster": item,
                "block mean": -levels.blocks[g, h],
            },
        }[self.member.basis]
        terms = {name: np.where(clustered, term, np.nan) for name, term in formula.items()}
        for name, applies, term in (
            ("user mean", has_user, pairs.users.levels[pairs.owners]),
            ("item mean", has_item, self._item_levels(pairs.items)),
            ("global mean", has_user == has_item, np.where(has_user, -1, 1) * levels.overall),
        ):
            terms[name] = np.where(applies & ~clustered, term, terms.get(name, np.nan))
        return terms

    @cached_property
    def _levels(self) -> Levels:
        return Levels.of(self.member, self.state.blocks)

    @property
    def _column_terms(self) -> Doubles:
        terms = self.columns.terms if self.columns else self.state.columns.means[:, None]
        return np.broadcast_to(terms, (len(terms), len(self.state.rows.sizes)))

    def _user_terms(self, pairs: UserItems) -> Doubles:
        assert isinstance(pairs.users.parts, Blocks)
        table = self._levels.row_terms(pairs.users.parts, pairs.users.clusters)
        terms: Doubles = table[pairs.owners, self.item_clusters(pairs.items)]
        return terms

    def _item_terms(self, user_clusters: Positions, items: Positions) -> Doubles:
        """Of no meaning for an item without a cluster."""
        terms = self._column_terms
        if not len(terms):
            return np.zeros(len(items))
        chosen: Doubles = terms[items.clip(0, len(terms) - 1), user_clusters]
        return chosen

    def _item_levels(self, items: Positions) -> Doubles:
        levels = self.columns.levels if self.columns else self.state.columns.means
        return look_up(levels, items, float(self._levels.overall))
