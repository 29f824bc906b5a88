"""What the model gate judges."""

from typing import Any

import numpy as np

from twinbeat.core.rows import Rows, sample
from twinbeat.core.state import flatten, restore
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Query
from twinbeat.models.asking import proposals_of, scores_of
from twinbeat.models.base import Scorer
from twinbeat.ranking.lists import DEPTH

SAMPLE = 64


def measure_model(model: Scorer, data: Dataset, seed: int) -> dict[str, float]:
    """Scores are drawn for a seeded sample of the users and items that have events."""
    rng = np.random.default_rng(seed)
    histories = data.histories.take(sample(data.cells.lengths > 0, SAMPLE, rng))
    anchors = sample(data.item_counts > 0, SAMPLE, rng)
    queries = Query(histories), Query.about(anchors)
    scores = np.concatenate([proposals_of(model, query, DEPTH).values for query in queries])
    # The blend and the release rely on these, so a fault is found now, when it costs one model.
    others = np.append(anchors, data.n_items)
    judged = [scores_of(model, q, Rows.repeating(others, others, len(q))) for q in queries]
    infinite = int(np.isinf(np.concatenate(judged)).sum())
    restore(model.Placed, flatten(model.placed))
    distinct = len(np.unique(scores[np.isfinite(scores)]))
    if model.can_predict and len(histories):
        items = rng.choice(anchors, len(histories))
        scores = np.concatenate([scores, model.predict(histories, items).values])
    return {
        "non_finite_parameters": sum(map(_count_non_finite, flatten(model.fitted).values())),
        "non_finite_scores": _count_non_finite(scores) + infinite,
        "distinct_scores": distinct + model.may_tie,
    }


def _count_non_finite(part: Any) -> int:
    is_numeric = isinstance(part, np.ndarray) and part.dtype.kind == "f"
    return int(part.size - np.isfinite(part).sum()) if is_numeric else 0
