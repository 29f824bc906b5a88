"""Growing trees with LightGBM."""

from __future__ import annotations

from collections.abc import Callable
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbeat.blend.forest import DEPTH
from twinbeat.core.errors import TwinbeatError
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Floats, Offsets, Rows

if TYPE_CHECKING:
    import lightgbm

Objective = Callable[[Doubles], tuple[Floats, Floats]]
"""From the scores so far to each row's gradient and curvature."""

_importing = Lock()
"""If an import fails, a thread that was waiting for it gets half a module instead of the error."""


def grow(
    table: Floats, objective: Objective, trees: int, seed: int, **options: Any
) -> lightgbm.Booster:
    """On one thread: these tables are small, and OpenMP crawls when a core is busy elsewhere."""
    try:
        with _importing:
            import lightgbm
    except OSError as error:
        raise TwinbeatError(
            "LightGBM cannot load. It needs the system's OpenMP library: install libgomp1, or "
            f"libgomp. The loader said: {error}"
        ) from error
    parameters = {
        "objective": lambda scores, _: objective(scores),
        "max_depth": DEPTH,
        "max_bin": 63,
        "use_missing": False,
        "feature_pre_filter": False,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,
        "seed": seed,
        "verbosity": -1,
    } | options
    return lightgbm.train(parameters, lightgbm.Dataset(table, np.zeros(len(table))), trees)


def softmax_objective(pools: Rows, offsets: Doubles) -> Objective:
    """The cross-entropy of each pool's values y, taken as counts, under a softmax p of its scores.

    With n = Σ y over the pool, the gradient is n·p - y and the curvature n·p·(1 - p).
    """
    taken = np.bincount(pools.owners, pools.values, pools.height)[pools.owners]

    def slopes(scores: Doubles) -> tuple[Floats, Floats]:
        shares = softmax(pools.starts, scores + offsets)
        expected = taken * shares
        gradient, curvature = expected - pools.values, expected * (1 - shares)
        return gradient.astype(np.float32), curvature.astype(np.float32)

    return slopes


@kernel
def softmax(starts: Offsets, scores: Doubles) -> Doubles:
    shares = np.empty(len(scores))
    for row in range(len(starts) - 1):
        entries = range(starts[row], starts[row + 1])
        highest, total = -np.inf, 0.0
        for entry in entries:
            highest = max(highest, scores[entry])
        for entry in entries:
            shares[entry] = np.exp(np.float32(max(scores[entry] - highest, -40.0)))
            total += shares[entry]
        for entry in entries:
            shares[entry] /= total
    return shares
