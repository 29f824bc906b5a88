"""als's fit beside implicit's, on real events, at equal threads and quality.

python -m benchmarks.als EVENTS.parquet ...

Both minimise the same objective, each from its own ready matrix. The bar is 99% of the nDCG that
implicit has after its default 15 sweeps, and each side is timed at the fewest sweeps that reach it.
Set NUMBA_NUM_THREADS to change the threads of both.
"""

import sys
from collections.abc import Callable
from functools import cache

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from threadpoolctl import threadpool_limits

from benchmarks.common import best_of, report
from benchmarks.held_out import HeldOut
from twinbeat.core.threads import thread_count
from twinbeat.models.factorisation.als import AlsSettings, natural_ridge
from twinbeat.models.factorisation.implicit_solver import Factors, factorise, fold_in

SETTINGS = AlsSettings()
SWEEPS = (1, 2, 3, 4, 5, 7, 10, 15)
CLOSE_ENOUGH = 0.99
REPEATS = 3


def compare(file: str) -> dict[str, object]:
    data = HeldOut.read(file)
    rows, width = data.rows, data.train.shape[1]
    weights = rows.with_values(SETTINGS.confidence * rows.values)
    confidences = data.train * (1 + SETTINGS.confidence)
    ridge = natural_ridge(rows, len(np.unique(rows.columns)), SETTINGS)

    def fit_ours(sweeps: int) -> Factors:
        return factorise(weights, width, SETTINGS.dimensions, ridge, sweeps, seed=0)

    def fit_theirs(sweeps: int) -> AlternatingLeastSquares:
        options = {"iterations": sweeps, "num_threads": thread_count(), "random_state": 0}
        with threadpool_limits(1, "blas"):  # As implicit asks.
            model = AlternatingLeastSquares(SETTINGS.dimensions, ridge, **options)
            model.fit(confidences, show_progress=False)
        return model

    @cache
    def ours(sweeps: int) -> float:
        factors, items = fit_ours(sweeps), np.zeros((width, SETTINGS.dimensions), np.float32)
        items[factors.positions] = factors.columns
        return data.ndcg(lambda users: fold_in(weights.take(users), items) @ items.T)

    @cache
    def theirs(sweeps: int) -> float:
        model = fit_theirs(sweeps)
        return data.ndcg(lambda users: model.user_factors[users] @ model.item_factors.T)

    def fewest(quality: Callable[[int], float]) -> int:
        bar = CLOSE_ENOUGH * theirs(SWEEPS[-1])
        return next((sweeps for sweeps in SWEEPS if quality(sweeps) >= bar), SWEEPS[-1])

    our_sweeps, their_sweeps = fewest(ours), fewest(theirs)
    our_seconds = best_of(REPEATS, lambda: fit_ours(our_sweeps))
    their_seconds = best_of(REPEATS, lambda: fit_theirs(their_sweeps))
    return {
        "data": file,
        "cells": data.train.nnz,
        "threads": thread_count(),
        "implicit's sweeps": their_sweeps,
        "its nDCG": theirs(their_sweeps),
        "its seconds": their_seconds,
        "our sweeps": our_sweeps,
        "our nDCG": ours(our_sweeps),
        "our seconds": our_seconds,
        "times as fast": their_seconds / our_seconds,
    }


if __name__ == "__main__":
    report([compare(file) for file in sys.argv[1:]])
