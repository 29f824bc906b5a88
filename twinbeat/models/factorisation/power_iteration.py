"""A start for item vectors: random ones, drawn together wherever their items share a row.

Descent from random vectors spends its first passes on finding the broad groups. Block power
iteration finds them at a fraction of the cost, since a round only adds vectors up.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import in_threads, spans, vector_kernel
from twinbeat.core.prefetch import prefetch
from twinbeat.core.row_arithmetic import add, clear
from twinbeat.core.rows import Floats, Rows
from twinbeat.core.threads import one_blas_thread
from twinbeat.models.factorisation.aligned import aligned_zeros
from twinbeat.models.factorisation.biases import sum_rows

AXES_A_JOB = 32
ROWS_A_JOB = 2048
READ_AHEAD = 16
LEAST_VARIANCE = 1e-5
"""As a share of the total. With fewer items than axes, some axes hold only rounding errors."""


def power_iterate(
    rows: Rows, vectors: Floats, rounds: int, sizes: Callable[[Floats, slice], Floats]
) -> None:
    """In place. In a round, each item gets the sum of its rows' weighted means.

    Each vector is then divided by its size, which `sizes` gives for a block, and all are whitened.
    """
    totals = sum_rows(rows, rows.values).astype(np.float32)
    rows = rows.with_values(rows.values / np.repeat(np.sqrt(totals), rows.lengths))

    def scaled_gram(block: slice) -> Floats:
        vectors[block] /= sizes(vectors[block], block)[:, None]
        return vectors[block].T @ vectors[block]

    with one_blas_thread():
        for _ in range(rounds):
            multiply_by_gram(rows, vectors)
            blank = np.zeros((vectors.shape[1],) * 2)
            gram = sum(in_threads(scaled_gram, spans(len(vectors), ROWS_A_JOB)), blank)
            floor = LEAST_VARIANCE * gram.trace() or 1.0
            root = np.linalg.cholesky(gram + floor * np.eye(len(gram)))
            transform(vectors, np.linalg.inv(root).T)


def multiply_by_gram(rows: Rows, vectors: Floats) -> None:
    """vectors ← RᵀR·vectors. Each job has its own axes, so none writes what another reads."""

    def multiply(axes: slice) -> None:
        before, after = (aligned_zeros(*vectors[:, axes].shape) for _ in range(2))
        before[:] = vectors[:, axes]
        _add_gram_times(rows, before, after)
        vectors[:, axes] = after

    in_threads(multiply, spans(vectors.shape[1], AXES_A_JOB))


def transform(vectors: Floats, matrix: NDArray[np.floating]) -> None:
    """vectors ← vectors·matrix"""
    single = matrix.astype(np.float32)
    in_threads(
        lambda block: np.matmul(vectors[block], single, vectors[block]),
        spans(len(vectors), ROWS_A_JOB),
    )


@vector_kernel
def _add_gram_times(rows: Rows, before: Floats, after: Floats) -> None:
    """after += RᵀR·before"""
    starts, columns, values = rows
    total, last = np.empty((1, before.shape[1]), np.float32), len(columns) - 1
    for row in range(len(starts) - 1):
        clear(total, 0)
        for entry in range(starts[row], starts[row + 1]):
            coming = columns[min(entry + READ_AHEAD, last)]
            prefetch(before, coming)
            prefetch(after, coming)
            add(total, 0, before, columns[entry], values[entry])
        for entry in range(starts[row], starts[row + 1]):
            add(after, columns[entry], total, 0, values[entry])
