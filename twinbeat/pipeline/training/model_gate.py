"""What the model gate judges."""

from typing import Any

import numpy as np

from twinbeat.core.rows import sample
from twinbeat.core.state import flatten
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Query
from twinbeat.models.base import Scorer
from twinbeat.ranking.lists import DEPTH

SAMPLE = 64


def measure_model(model: Scorer, data: Dataset, seed: int) -> dict[str, float]:
    """Scores are drawn for a seeded sample of the users and items that have events."""
    rng = np.random.default_rng(seed)
    histories = data.histories.take(sample(data.cells.lengths > 0, SAMPLE, rng))
    anchors = sample(data.item_counts > 0, SAMPLE, rng)
    proposals = [(q, model.propose(q, DEPTH)) for q in (Query(histories), Query.about(anchors))]
    scores = np.concatenate([proposed.values for _, proposed in proposals])
    # The blend calls `score`, so a fault there must be found now, when it costs only this model.
    infinite = sum(int(np.isinf(model.score(*proposal)).sum()) for proposal in proposals)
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
