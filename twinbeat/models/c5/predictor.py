"""What the ways of answering from a placed clustering have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Mask, Offsets, Positions, Rows, look_up
from twinbeat.data.histories import Histories
from twinbeat.models.c5.placement import Placement
from twinbeat.models.c5.statistics import Blocks


class Users(NamedTuple):
    """The users who are asked about."""

    histories: Histories
    clusters: Positions
    levels: Doubles
    parts: Blocks | None = None
    """Their cells by item cluster, for a predictor that needs them."""

    @property
    def known(self) -> Mask:
        return self.histories.cells.lengths > 0


class UserItems(NamedTuple):
    users: Users
    owners: Positions
    """For each pair, its row of `users`."""
    items: Positions

    @property
    def user_clusters(self) -> Positions:
        return self.users.clusters[self.owners]


@dataclass(frozen=True)
class Predictor(ABC):
    state: Placement
    item_counts: Offsets
    min_cells: int

    @abstractmethod
    def users(self, histories: Histories) -> Users:
        """A user's mean comes from the history, and so does the cluster of one who has none."""

    @abstractmethod
    def appeal(self, user_clusters: Positions, items: Positions) -> Doubles:
        """The part of a list's score that all users of a cluster share."""

    @abstractmethod
    def scores(self, pairs: UserItems) -> Doubles:
        """For lists."""

    @abstractmethod
    def terms(self, pairs: UserItems) -> dict[str, Doubles]:
        """The levels that add up to each prediction, by name; NaN where one plays no part."""

    def groups(self, items: Positions) -> list[Positions]:
        """The items in groups, within which `appeal` alone decides the order."""
        return [items]

    def item_clusters(self, items: Positions) -> Positions:
        return look_up(self.state.columns.clusters, items, len(self.state.columns.sizes) - 1)

    def known(self, pairs: UserItems) -> tuple[Mask, Mask]:
        """Whether the user has cells, and whether the item has."""
        counts = look_up(self.item_counts, pairs.items, 0)
        return pairs.users.known[pairs.owners], counts > 0

    def clustered(self, user_clusters: Positions, items: Positions) -> Mask:
        rows, columns = (size - 1 for size in self.state.blocks.counts.shape)
        both: Mask = (user_clusters < rows) & (self.item_clusters(items) < columns)
        return both

    def propose(self, users: Users, depth: int) -> Rows:
        width = sum(min(depth, len(group)) for group in self._groups)
        orders = np.zeros((len(self.state.rows.sizes), width), np.int32)
        for cluster in np.unique(users.clusters[users.known]):
            orders[cluster] = np.concatenate([best[:depth] for best in self._best(cluster, depth)])
        items = orders[users.clusters[users.known]].ravel()
        chosen = Rows.of_lengths(users.known * width, items, np.empty(0))
        return chosen.with_values(self.scores(UserItems(users, chosen.owners, chosen.columns)))

    def _best(self, cluster: Positions, depth: int) -> list[Positions]:
        """At least the `depth` most appealing items of each group, best first."""
        reached, groups = self._ordered.get(int(cluster), (0, []))
        if reached < depth:
            groups = [_top(group, self.appeal(cluster, group), depth) for group in self._groups]
            self._ordered[int(cluster)] = depth, groups
        return groups

    @cached_property
    def _ordered(self) -> dict[int, tuple[int, list[Positions]]]:
        return {}

    @cached_property
    def _groups(self) -> list[Positions]:
        return self.groups(np.flatnonzero(self.item_counts).astype(np.int32))

    def _placed_clusters(self, histories: Histories) -> tuple[Positions, Positions]:
        """The clusters that the users were placed in, and the rows that still want one."""
        transitional, known = len(self.state.rows.sizes) - 1, histories.cells.lengths > 0
        clusters = look_up(self.state.rows.clusters, histories.users, transitional)
        clusters[~known] = transitional
        return clusters, np.flatnonzero((clusters == transitional) & known).astype(np.int32)


def _top(items: Positions, appeal: Doubles, count: int) -> Positions:
    best = np.argpartition(-appeal, min(count, len(items)) - 1)[:count]
    return items[best[np.argsort(-appeal[best])]]
