"""Weighted matrix factorisation by alternating least squares.

    minimise  Σ (1 + w[r, c]) · (p[r, c] - x[r]·y[c])²  +  λ (|X|² + |Y|²)

over all cells, p being 1 in a stored cell and p = w = 0 in any other. Each half-step first whitens
the side that stands still, Z = Y·L⁻ᵀ with LLᵀ = YᵀY + λI. The empty cells and the ridge then add
up to the identity, so conjugate gradients need few steps, each costing only a row's own cells.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Doubles, Floats, Rows
from twinbeat.core.threads import one_blas_thread
from twinbeat.models.factorisation.conjugate_gradients import Regression, descend

SHARD = 2048
TRAINING_STEPS = 2
FOLDING_STEPS = 12
TOLERANCE = 1e-10


class Factors(NamedTuple):
    columns: Floats
    """Whitened, so that `fold_in` needs nothing else."""
    whitener: Floats
    """Whitens folded-in rows, for `fold_in_columns`."""


def factorise(
    weights: Rows, width: int, dimensions: int, ridge: float, sweeps: int, seed: int
) -> Factors:
    holders = transpose(weights, width)
    rows = np.zeros((weights.height, dimensions), np.float32)
    columns = np.zeros((width, dimensions), np.float32)
    held = holders.lengths > 0
    columns[held] = np.random.default_rng(seed).standard_normal((held.sum(), dimensions)) / 10
    with one_blas_thread():
        for _ in range(sweeps):
            _improve(rows, weights, columns, ridge)
            _improve(columns, holders, rows, ridge)
        root = _root(columns, ridge * np.eye(dimensions))
        columns = _times(columns, np.linalg.inv(root).T)
        row_root = _root(fold_in(weights, columns), ridge * root.T @ root)
        return Factors(columns, np.ascontiguousarray(np.linalg.inv(row_root).T, np.float32))


def fold_in(weights: Rows, whitened: Floats) -> Floats:
    """The best vector for each row, with the other side held still."""
    vectors = np.zeros((weights.height, whitened.shape[1]), np.float32)
    in_threads(
        lambda shard: _descend(weights, shard.start, whitened, vectors[shard], FOLDING_STEPS),
        spans(weights.height, SHARD),
    )
    return vectors


def fold_in_columns(holders: Rows, rows: Floats, whitener: Floats) -> Floats:
    """Vectors like `Factors.columns` for further columns, from their folded-in rows."""
    return fold_in(holders, rows @ whitener) @ whitener.T


def _improve(vectors: Floats, weights: Rows, others: Floats, ridge: float) -> None:
    root = _root(others, ridge * np.eye(others.shape[1]))
    inverse = np.linalg.inv(root)
    whitened = _times(others, inverse.T)
    there, back = root.astype(np.float32), inverse.astype(np.float32)

    def improve(shard: slice) -> None:
        guesses = vectors[shard] @ there
        _descend(weights, shard.start, whitened, guesses, TRAINING_STEPS)
        np.matmul(guesses, back, out=vectors[shard])

    in_threads(improve, spans(len(vectors), SHARD))


def _root(vectors: Floats, penalty: Doubles) -> Doubles:
    """L, with LLᵀ = VᵀV + penalty."""
    grams = in_threads(lambda s: vectors[s].T @ vectors[s], spans(len(vectors), 8 * SHARD))
    return np.asarray(np.linalg.cholesky(sum(grams, penalty)), np.float64)


def _times(vectors: Floats, matrix: NDArray[np.floating]) -> Floats:
    product, single = np.empty_like(vectors), matrix.astype(np.float32)
    in_threads(lambda s: np.matmul(vectors[s], single, product[s]), spans(len(vectors), 8 * SHARD))
    return product


def _descend(weights: Rows, first: int, whitened: Floats, vectors: Floats, steps: int) -> None:
    """Towards (I + Σ w·zzᵀ) x = Σ (1 + w)·z, for the rows from `first` on."""
    problem = Regression(whitened, np.empty(0, np.float32), 1.0, TOLERANCE)
    descend(weights, first, problem, np.ones(len(vectors), np.float32), vectors, steps)
