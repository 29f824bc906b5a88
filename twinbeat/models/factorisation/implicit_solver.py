"""Weighted matrix factorisation by alternating least squares.

    minimise  Σ (1 + w[r, c]) · (p[r, c] - x[r]·y[c])²  +  λ (|X|² + |Y|²)

over all cells, p being 1 in a stored cell and p = w = 0 in any other. Each half-step first whitens
the side that stands still, Z = Y·L⁻ᵀ with LLᵀ = YᵀY + λI. The empty cells and the ridge then add
up to the identity, so conjugate gradients need few steps, each costing only a row's own cells.

Both sides are whitened in place, and never turned back: X·L goes with Y·L⁻ᵀ, and each side's λI
becomes a matrix.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Doubles, Floats, Positions, Rows
from twinbeat.core.threads import one_blas_thread
from twinbeat.models.factorisation.conjugate_gradients import Regression, descend
from twinbeat.models.factorisation.filled import Filled
from twinbeat.models.factorisation.packed import Packed
from twinbeat.models.factorisation.power_iteration import power_iterate

SHARD = 1024
GRAMS_AT_ONCE = 256
POWER_ROUNDS = 2
FIRST_VARIANCE = 4.0
"""Of each axis of the first Y, in ridges."""
TRAINING_STEPS = 2
FOLDING_STEPS = 12
TOLERANCE = 1e-10
NO_BIASES = np.empty(0, np.float32)


class Factors(NamedTuple):
    positions: Positions
    """Of the columns that have a cell. The others get no vector."""
    columns: Floats
    """Whitened, so that `fold_in` needs nothing else."""
    whitener: Floats
    """Whitens folded-in rows, for `fold_in_columns`."""


@dataclass
class Side:
    """The rows' vectors, or the columns'."""

    weights: Rows
    vectors: Packed
    gram: Doubles
    penalty: Doubles
    """What λI has become, for the regressions on these vectors."""

    @property
    def root(self) -> Doubles:
        """L, with LLᵀ = VᵀV + penalty."""
        return np.asarray(np.linalg.cholesky(self.gram + self.penalty), np.float64)


def factorise(
    weights: Rows, width: int, dimensions: int, ridge: float, sweeps: int, seed: int
) -> Factors:
    filled, penalty = Filled.of(weights, width), ridge * np.eye(dimensions)
    with one_blas_thread():
        start = _first_columns(filled, dimensions, ridge, seed)
        columns = Side(transpose(filled.cells, filled.width), *start, penalty)
        blank = Packed.zeros(filled.cells.height, dimensions), np.zeros_like(penalty)
        rows = Side(filled.cells, *blank, penalty)
        for _ in range(sweeps):
            _improve(rows, columns)
            _improve(columns, rows)
        root = columns.root
        whitener = np.linalg.inv(np.linalg.cholesky(root.T @ (rows.gram + rows.penalty) @ root)).T
        del rows, blank  # Before the columns are unpacked.
        _whiten(columns, root)
    single = np.ascontiguousarray(whitener, np.float32)
    return Factors(filled.column_positions, columns.vectors.read(slice(None)), single)


def fold_in(weights: Rows, whitened: Floats) -> Floats:
    """The best vector for each row, with the other side held still."""
    vectors = np.zeros((weights.height, whitened.shape[1]), np.float32)
    problem = Regression(whitened, NO_BIASES, 1.0, TOLERANCE)
    in_threads(
        lambda shard: _descend(weights, shard.start, problem, vectors[shard], FOLDING_STEPS),
        spans(weights.height, SHARD),
    )
    return vectors


def fold_in_columns(holders: Rows, rows: Floats, whitener: Floats) -> Floats:
    """Vectors like `Factors.columns` for further columns, from their folded-in rows."""
    return fold_in(holders, rows @ whitener) @ whitener.T


def _first_columns(
    filled: Filled, dimensions: int, ridge: float, seed: int
) -> tuple[Packed, Doubles]:
    """With their Gram matrix. Dividing by the roots keeps the busiest columns from taking all."""
    cells = filled.cells.with_values(1 + filled.cells.values)
    totals = np.zeros(filled.width, np.float32)
    np.add.at(totals, cells.columns, cells.values)
    vectors = np.random.default_rng(seed).random((filled.width, dimensions), np.float32)
    vectors -= 0.5
    power_iterate(cells, vectors, POWER_ROUNDS, lambda _, block: np.sqrt(totals[block]))
    vectors *= np.float32(np.sqrt(FIRST_VARIANCE * ridge))
    packed = Packed.zeros(filled.width, dimensions)
    return packed, _fill(packed, lambda shard: vectors[shard])


def _improve(side: Side, others: Side) -> None:
    root = others.root
    _whiten(others, root)
    there, started = root.astype(np.float32), side.gram.any()
    problem = Regression(others.vectors.codes, NO_BIASES, 1.0, TOLERANCE, others.vectors.scales)

    def improved(shard: slice) -> Floats:
        guesses = side.vectors.read(shard) @ there if started else side.vectors.read(shard)
        _descend(side.weights, shard.start, problem, guesses, TRAINING_STEPS)
        return guesses

    side.gram, side.penalty = _fill(side.vectors, improved), root.T @ side.penalty @ root


def _whiten(side: Side, root: Doubles) -> None:
    inverse = np.linalg.inv(root)
    side.gram, side.penalty = (inverse @ part @ inverse.T for part in (side.gram, side.penalty))
    vectors, whitener = side.vectors, inverse.T.astype(np.float32)
    in_threads(
        lambda shard: vectors.write(shard, vectors.read(shard) @ whitener),
        spans(side.weights.height, SHARD),
    )


def _fill(packed: Packed, vectors_of: Callable[[slice], Floats]) -> Doubles:
    """Write every shard's vectors, and return the Gram matrix of them all."""

    def fill(shard: slice) -> Floats:
        vectors = vectors_of(shard)
        packed.write(shard, vectors)
        return vectors.T @ vectors

    height, width = packed.codes.shape
    shards, gram = spans(height, SHARD), np.zeros((width, width))
    for group in spans(len(shards), GRAMS_AT_ONCE):
        for part in in_threads(fill, shards[group]):
            gram += part
    return gram


def _descend(weights: Rows, first: int, problem: Regression, vectors: Floats, steps: int) -> None:
    """Towards (I + Σ w·zzᵀ) x = Σ (1 + w)·z, for the rows from `first` on."""
    descend(weights, first, problem, np.ones(len(vectors), np.float32), vectors, steps)
