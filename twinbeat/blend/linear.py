"""A linear score under a softmax over each pool, fitted by Newton's method.

It takes the smooth part of the problem, on which trees would waste their splits and their data.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from twinbeat.blend.boosting import softmax
from twinbeat.core.rows import Doubles, Floats, Offsets, Rows

STEPS = 12
CLOSE_ENOUGH = 1e-4


class LinearFit(NamedTuple):
    weights: Doubles
    curvature: Doubles
    """Of the loss at `weights`."""

    def cost_of_dropping(self, columns: list[int], among: Offsets) -> float:
        """About how much the loss rises without `columns`, if only `among` are still there."""
        covariance = np.linalg.inv(self.curvature[np.ix_(among, among)])
        weights = covariance @ (self.curvature[among] @ self.weights)
        own = np.isin(among, columns)
        return float(weights[own] @ np.linalg.solve(covariance[np.ix_(own, own)], weights[own]) / 2)


def fit_linear(pools: Rows, design: Floats, ridge: float) -> LinearFit:
    """Minimise -Σ y·log softmax(design·w) + ridge·Σ (w·spread)² / 2."""
    penalty = ridge * (design.var(axis=0, dtype=np.float64) + 1e-6)
    taken = np.bincount(pools.owners, pools.values, pools.height)

    def evaluate(weights: Doubles) -> tuple[float, Doubles]:
        shares = softmax(pools.starts, (design @ weights.astype(np.float32)).astype(float))
        return penalty @ weights**2 / 2 - pools.values @ np.log(shares), shares

    weights = np.zeros(design.shape[1])
    loss, shares = evaluate(weights)
    for _ in range(STEPS):
        expected = (taken[pools.owners] * shares).astype(np.float32)
        by_pool = sparse.csr_array((expected, np.arange(len(expected)), pools.starts)) @ design
        weighted = design * np.sqrt(expected)[:, None]
        curvature = (
            weighted.T @ weighted - by_pool.T @ (by_pool / taken[:, None]) + np.diag(penalty)
        )
        gradient = by_pool.sum(axis=0, dtype=float) - pools.values @ design + penalty * weights
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < CLOSE_ENOUGH * loss:
            break
        while (trial := evaluate(weights - step))[0] > loss and step.any():
            step = step / 2
        weights, (loss, shares) = weights - step, trial
    return LinearFit(weights, curvature)
