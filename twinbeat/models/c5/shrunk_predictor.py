"""Answers from shrunk C5 under squared error: see `twinbeat.models.c5.shrinking`."""

from dataclasses import dataclass

import numpy as np

from twinbeat.core.rows import Doubles, Positions, look_up
from twinbeat.data.histories import Histories
from twinbeat.models.c5.c5_state import Shrinkage
from twinbeat.models.c5.predictor import Predictor, UserItems, Users
from twinbeat.models.c5.restarts import trust
from twinbeat.models.factorisation.biases import sum_rows


@dataclass(frozen=True)
class ShrunkPredictor(Predictor):
    shrinkage: Shrinkage
    unseen_mean: float

    def users(self, histories: Histories) -> Users:
        state, cells = self.state, histories.cells
        gaps = cells.values - self._item_means(cells.columns)
        counts = cells.lengths + self.shrinkage.strengths[0]
        means = state.blocks.mean + sum_rows(cells, gaps) / counts
        clusters, waiting = self._placed_clusters(histories)
        clusters[waiting] = state.best_clusters(cells.take(waiting), means[waiting], self.min_cells)
        return Users(histories, clusters, means)

    def appeal(self, user_clusters: Positions, items: Positions) -> Doubles:
        """Lists use the one best clustering, so that all users of a cluster share an order."""
        terms = self.state.interactions[user_clusters, self.item_clusters(items)]
        appeal: Doubles = terms * self._trust(items) * self.shrinkage.weights[1]
        return self._item_means(items) + appeal

    def scores(self, pairs: UserItems) -> Doubles:
        biases = pairs.users.levels[pairs.owners] - self.state.blocks.mean
        return self.appeal(pairs.user_clusters, pairs.items) + biases

    def terms(self, pairs: UserItems) -> dict[str, Doubles]:
        (histories, _, means, _), owners, items = pairs
        averaged, mean = self.shrinkage.restarts, self.state.blocks.mean
        rows = averaged.assignments(
            histories.users, histories.cells, means, self.state, self.min_cells
        )
        columns = look_up(averaged.columns, items, len(self.state.columns.sizes) - 1)
        blocks = averaged.mean_terms(rows[owners], columns) * self._trust(items)
        blocks *= self.shrinkage.weights[0]
        return {
            "global mean": np.full(len(items), mean),
            "user bias": np.where(pairs.users.known, means - mean, np.nan)[owners],
            "item bias": self._item_means(items) - mean,
            "block term": np.where(self.clustered(pairs.user_clusters, items), blocks, np.nan),
        }

    def _item_means(self, items: Positions) -> Doubles:
        return look_up(self.state.columns.means, items, self.unseen_mean)

    def _trust(self, items: Positions) -> Doubles:
        return trust(look_up(self.item_counts, items, 0))
