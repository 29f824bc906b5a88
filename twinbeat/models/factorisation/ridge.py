"""One side's vectors, given the other side's. A vector is its factors and then its bias."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats, Rows
from twinbeat.models.factorisation.conjugate_gradients import Regression, descend

ROWS_A_JOB = 2048
TOLERANCE = 1e-9


class Penalty(NamedTuple):
    """A row of n cells pays `factors · √(n + typical)` on its factors' squares.

    Noise alone pulls on the factors with a force that grows as √n, so busy rows need more.
    """

    factors: float
    typical: float
    bias: float


def improve(cells: Rows, others: Floats, penalty: Penalty, vectors: Floats, steps: int) -> None:
    """Move `vectors` towards each row's ridge regression. `cells` are less the global mean."""
    design = others.copy()
    design[:, -1] = 1
    problem = Regression(design, np.ascontiguousarray(others[:, -1]), penalty.bias, TOLERANCE)
    ridges = (penalty.factors * np.sqrt(cells.lengths + penalty.typical)).astype(np.float32)
    in_threads(
        lambda span: descend(cells, span.start, problem, ridges[span], vectors[span], steps),
        spans(cells.height, ROWS_A_JOB),
    )


def solve(cells: Rows, others: Floats, penalty: Penalty) -> Floats:
    """Each row's ridge regression, from nothing. A row with no cell gets zeros."""
    vectors = np.zeros((cells.height, others.shape[1]), np.float32)
    improve(cells, others, penalty, vectors, steps=2 * others.shape[1])
    return vectors
