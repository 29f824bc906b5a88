"""Lists and predictions against what really happened, question by question."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Doubles, Offsets, Positions, Rows
from twinbeat.data.query import Query
from twinbeat.evaluation.bootstrap import Tally
from twinbeat.models.base import Scorer
from twinbeat.ranking.ensemble import Ensemble
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import rank
from twinbeat.ranking.pool import values_at

BATCH = 500


def lists_of(model: Scorer, query: Query, inventory: Inventory, k: int) -> Rows:
    """The lists that would be served, from the whole catalogue."""
    rows, others = np.arange(len(query)), model.models if isinstance(model, Ensemble) else None

    def batch(span: slice) -> Rows:
        return rank(model, query.take(rows[span]), inventory, k, others).rows

    return Rows.stack(in_threads(batch, spans(len(rows), BATCH)))


def accuracy(lists: Rows, truth: Rows, k: int, by_steps: bool = False) -> dict[str, Tally]:
    """Precision, recall, nDCG and hit rate at k. The values of `truth` are nDCG's gains.

    Each row counts once, and is a hit if its list holds any true item. With `by_steps`, it counts
    as often as its values add up to, and each of those steps is a hit or a miss of its own.
    """
    gains = values_at(truth, lists)
    found = _row_sums(lists, gains > 0)
    best_first = truth.values[np.lexsort((-truth.values, truth.owners))]
    ideal = _row_sums(truth, best_first * (truth.places < k) / np.log2(truth.places + 2))
    ndcg = _row_sums(lists, gains / np.log2(lists.places + 2)) / np.maximum(ideal, 1)
    weights = _row_sums(truth, truth.values) if by_steps else 1.0 * (truth.lengths > 0)
    return {
        "precision": Tally(weights * found / k, weights),
        "recall": Tally(weights * found / np.maximum(truth.lengths, 1), weights),
        "ndcg": Tally(weights * ndcg, weights),
        "hit_rate": Tally(_row_sums(lists, gains) if by_steps else 1.0 * (found > 0), weights),
    }


def popularity_bias(lists: Rows, truth: Rows, counts: Offsets, weights: Doubles) -> Tally:
    """The mean event count of the items listed, over that of the items really taken."""
    listed = _row_sums(lists, counts[lists.columns]) / np.maximum(lists.lengths, 1)
    taken = _row_sums(truth, counts[truth.columns] * truth.values) / _row_sums(truth, truth.values)
    return Tally(weights * listed, weights * taken)


def share_shown(lists: Rows, items: NDArray[np.bool_]) -> float | None:
    """The share of these items that some list holds."""
    return float(items[np.unique(lists.columns)].sum() / items.sum()) if items.any() else None


def mean_by_user(losses: Doubles, users: Positions, chosen: NDArray[np.bool_]) -> Tally:
    """A user's errors go together, so users are resampled and not cells."""
    rows = np.unique(users, return_inverse=True)[1]
    return Tally(np.bincount(rows, losses * chosen), np.bincount(rows, chosen))


def _row_sums(rows: Rows, values: NDArray[Any]) -> Doubles:
    return np.bincount(rows.owners, values, rows.height).astype(np.float64)
