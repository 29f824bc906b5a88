"""Growing trees with LightGBM."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import lightgbm
import numpy as np

from twinbeat.blending.forest import DEPTH
from twinbeat.kernels import kernel, thread_count
from twinbeat.rows import Doubles, Floats, Rows

Objective = Callable[[Doubles], tuple[Floats, Floats]]
"""From the scores so far to each row's gradient and curvature."""


def grow(
    table: Floats, objective: Objective, trees: int, seed: int, **options: Any
) -> lightgbm.Booster:
    """The same trees on any number of threads."""
    parameters = {
        "objective": lambda scores, _: objective(scores),
        "max_depth": DEPTH,
        "max_bin": 63,
        "use_missing": False,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": thread_count(),
        "seed": seed,
        "verbosity": -1,
    } | options
    return lightgbm.train(parameters, lightgbm.Dataset(table, np.zeros(len(table))), trees)


def softmax_objective(pools: Rows) -> Objective:
    """The cross-entropy of each pool's values, taken as counts, under a softmax of its scores."""
    return lambda scores: _softmax_slopes(pools, scores)


@kernel
def _softmax_slopes(pools: Rows, scores: Doubles) -> tuple[Floats, Floats]:
    """gradient = n·p - y and curvature = n·p·(1 - p), where n = Σ y over the pool."""
    gradient, curvature = np.empty(len(scores), np.float32), np.empty(len(scores), np.float32)
    for row in range(len(pools.starts) - 1):
        entries = range(pools.starts[row], pools.starts[row + 1])
        taken = total = 0.0
        for entry in entries:
            gradient[entry] = np.exp(np.float32(min(max(scores[entry], -30.0), 30.0)))
            taken, total = taken + pools.values[entry], total + gradient[entry]
        for entry in entries:
            share = gradient[entry] / total
            gradient[entry] = taken * share - pools.values[entry]
            curvature[entry] = taken * share * (1 - share)
    return gradient, curvature
