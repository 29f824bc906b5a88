"""A linear score under a softmax over each pool, fitted by Newton's method.

It takes the smooth part of the problem, on which trees would waste their splits and their data.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from twinbeat.blend.boosting import softmax
from twinbeat.core.kernels import even_spans, in_threads
from twinbeat.core.rows import Doubles, Floats, Offsets, Rows

ROWS_A_BLOCK = 16_384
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


class Block(NamedTuple):
    """A few pools with their rows of the design: few enough to stay in the cache."""

    pools: Rows
    design: Floats

    @staticmethod
    def of(pools: Rows, design: Floats, rows: slice) -> Block:
        starts = pools.starts[rows.start : rows.stop + 1]
        entries = slice(starts[0], starts[-1])
        own = Rows(starts - starts[0], pools.columns[entries], pools.values[entries])
        return Block(own, design[entries])

    def moments(self) -> Doubles:
        doubles = self.design.astype(np.float64)
        return np.stack([doubles.sum(axis=0), np.einsum("ij,ij->j", doubles, doubles)])

    def loss(self, weights: Doubles) -> float:
        right = self.pools.values > 0
        return float(-self.pools.values[right] @ np.log(self._shares(weights)[right]))

    def derivatives(self, weights: Doubles) -> Doubles:
        """The gradient, and below it the curvature."""
        pools, design = self
        taken = np.add.reduceat(pools.values, pools.starts[:-1])
        expected = (np.repeat(taken, pools.lengths) * self._shares(weights)).astype(np.float32)
        by_pool = sparse.csr_array((expected, np.arange(len(expected)), pools.starts)) @ design
        weighted = design * np.sqrt(expected)[:, None]
        curvature = weighted.T @ weighted - by_pool.T @ (by_pool / taken[:, None])
        return np.vstack([(expected - pools.values) @ design, curvature], dtype=np.float64)

    def _shares(self, weights: Doubles) -> Doubles:
        return softmax(self.pools.starts, (self.design @ weights.astype(np.float32)).astype(float))


def fit_linear(pools: Rows, design: Floats, ridge: float) -> LinearFit:
    """Minimise -Σ y·log softmax(design·w) + ridge·Σ (w·spread)² / 2."""
    blocks = [Block.of(pools, design, rows) for rows in even_spans(pools.starts, ROWS_A_BLOCK)]

    def total(term: Callable[..., Any], *arguments: Doubles) -> Any:
        return sum(in_threads(lambda block: term(block, *arguments), blocks))

    def loss_at(weights: Doubles) -> float:
        return float(penalty @ weights**2 / 2 + total(Block.loss, weights))

    means, squares = total(Block.moments) / len(design)
    variances = squares - means**2
    # Only rounding errors pull on the weight of a constant column, so it needs a firm penalty.
    penalty = ridge * np.where(variances > 1e-9 * squares, variances + 1e-6, 1 + squares)
    weights = np.zeros(design.shape[1])
    loss = loss_at(weights)
    for _ in range(STEPS):
        derivatives = total(Block.derivatives, weights)
        gradient, curvature = derivatives[0] + penalty * weights, derivatives[1:] + np.diag(penalty)
        step = np.linalg.solve(curvature, gradient)
        if step @ gradient < CLOSE_ENOUGH * loss:
            break
        while (trial := loss_at(weights - step)) > loss and step.any():
            step = step / 2
        weights, loss = weights - step, trial
    return LinearFit(weights, curvature)
