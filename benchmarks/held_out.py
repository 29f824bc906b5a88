"""Who took what in a file of real events, with a fifth held out to judge a fit by."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from twinbeat.core.kernels import spans
from twinbeat.core.rows import Rows

K = 20
JUDGED_USERS = 5000


class HeldOut(NamedTuple):
    train: sparse.csr_matrix
    test: sparse.csr_matrix

    @staticmethod
    def read(file: str, most_items: int | None = None) -> "HeldOut":
        """From a Parquet file with `item`, and `user` or `session`. The busiest items stay."""
        events = pl.read_parquet(file)
        pairs = events.select(user="user" if "user" in events else "session", item="item").unique()
        counts = pairs.group_by("item").len().sort("len", "item", descending=True)
        pairs = pairs.join(counts[:most_items], on="item", how="semi").sort("user", "item")
        users, items = pairs.select(pl.all().rank("dense") - 1).to_numpy().T
        held = np.random.default_rng(0).random(len(users)) < 0.2

        def matrix(part: np.ndarray) -> sparse.csr_matrix:
            cells = np.ones(part.sum(), np.float32), (users[part], items[part])
            return sparse.csr_matrix(cells, (users.max() + 1, items.max() + 1))

        return HeldOut(matrix(~held), matrix(held))

    @property
    def rows(self) -> Rows:
        return Rows.of_lengths(np.diff(self.train.indptr), self.train.indices, self.train.data)

    def ndcg(self, scores_of: Callable[[np.ndarray], np.ndarray]) -> float:
        """At K, without the items already taken. `scores_of` gives a row for each user."""
        users = np.flatnonzero(np.diff(self.train.indptr) * np.diff(self.test.indptr))
        users = np.random.default_rng(0).permutation(users)[:JUDGED_USERS]
        discounts, gains = 1 / np.log2(np.arange(K) + 2), []
        for part in spans(len(users), 256):
            scores, truth = np.array(scores_of(users[part])), self.test[users[part]]
            scores[self.train[users[part]].nonzero()] = -np.inf
            best = np.argpartition(scores, -K)[:, -K:]
            best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
            ideal = np.cumsum(discounts)[np.minimum(np.diff(truth.indptr), K) - 1]
            gains.append(np.take_along_axis(truth.toarray(), best, 1) @ discounts / ideal)
        return float(np.concatenate(gains).mean())
