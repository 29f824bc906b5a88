"""What the model gate judges."""

from typing import Any

import numpy as np

from twinbeat.core.rows import Mask, Positions
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Anchors
from twinbeat.models.base import Model
from twinbeat.ranking.lists import DEPTH

SAMPLE = 64


def measure_model(model: Model[Any], data: Dataset, seed: int) -> dict[str, float]:
    """Scores are drawn for a seeded sample of the users and items that have events."""
    rng = np.random.default_rng(seed)
    histories = data.histories.take(sample(data.cells.lengths > 0, SAMPLE, rng))
    anchors = Anchors(sample(data.item_counts > 0, SAMPLE, rng))
    scores = np.concatenate([model.propose(query, DEPTH).values for query in (histories, anchors)])
    distinct = len(np.unique(scores[np.isfinite(scores)]))
    if model.can_predict and len(histories):
        items = rng.choice(anchors.items, len(histories))
        scores = np.concatenate([scores, model.predict(histories, items).values])
    return {
        "non_finite_parameters": sum(map(_count_non_finite, model.fitted.values())),
        "non_finite_scores": _count_non_finite(scores),
        "distinct_scores": distinct + model.may_tie,
    }


def sample(among: Mask, size: int, rng: np.random.Generator) -> Positions:
    positions = np.flatnonzero(among).astype(np.int32)
    return rng.choice(positions, min(size, len(positions)), replace=False)


def _count_non_finite(array: Any) -> int:
    return int(array.size - np.isfinite(array).sum())
