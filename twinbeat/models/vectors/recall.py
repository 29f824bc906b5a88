"""How much of the exact answer an index finds, and the slack at which that is enough."""

from collections.abc import Callable

import numpy as np

from twinbeat.core.rows import Floats
from twinbeat.models.vectors.tiers import Tiers, Tuning

RECALL_AIM = 0.975
LEAST_SLACK = 0.02
MOST_SLACK = 100.0
STEP = 1.25
FEWEST_QUERIES = 50
"""Fewer cannot show that less than the usual slack will do."""


def recall_meter(
    tiers: Tiers, queries: Floats, depth: int, margin: bool = True
) -> Callable[[float], float]:
    """Recall against exact search, by the slack.

    A result counts if it scores as high as the last exact one, so that ties cost nothing.
    """
    exact, bars = tiers.search(queries, depth), np.full(len(queries), np.inf)
    np.minimum.at(bars, exact.owners, exact.values)

    def recall_with(slack: float) -> float:
        found = tiers.search(queries, depth, slack, margin=margin)
        missed = len(exact.values) - np.count_nonzero(found.values >= bars[found.owners])
        return float(1 - missed / max(len(exact.values), 1))

    return recall_with


def enough_slack(tiers: Tiers, queries: Floats, depth: int) -> float:
    """Without the margin, which would hide too little slack at this depth but not at a greater."""
    recall_with = recall_meter(tiers, queries, depth, margin=False)
    enough_queries = np.count_nonzero(queries.any(axis=1)) >= FEWEST_QUERIES
    slack = LEAST_SLACK if enough_queries else Tuning().item_slack
    while slack < MOST_SLACK and recall_with(slack) < RECALL_AIM:
        slack *= STEP
    return slack
