"""One side's vectors, given the other side's. A vector is its factors and then its bias."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import in_threads, spans, vector_kernel
from twinbeat.core.rows import Floats, Rows

ROWS_A_JOB = 2048
TOLERANCE = 1e-9
"""Of the squared gradient, relative to where it started."""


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
    biases = np.ascontiguousarray(others[:, -1])
    weights = (penalty.factors * np.sqrt(cells.lengths + penalty.typical)).astype(np.float32)

    def job(span: slice) -> None:
        part = cells._replace(starts=cells.starts[span.start : span.stop + 1])
        _conjugate_gradients(
            part, design, biases, weights[span], penalty.bias, vectors[span], steps
        )

    in_threads(job, spans(cells.height, ROWS_A_JOB))


def solve(cells: Rows, others: Floats, penalty: Penalty) -> Floats:
    """Each row's ridge regression, from nothing. A row with no cell gets zeros."""
    vectors = np.zeros((cells.height, others.shape[1]), np.float32)
    improve(cells, others, penalty, vectors, steps=2 * others.shape[1])
    return vectors


@vector_kernel
def _conjugate_gradients(
    cells: Rows,
    design: Floats,
    biases: Floats,
    weights: Floats,
    bias_weight: float,
    vectors: Floats,
    steps: int,
) -> None:
    """Minimise Σ (cell - biases[v] - design[v] @ x)² + Σ ridge · x², for each row's x.

    Step 0 finds the gradient, by the same pass over the cells that later steps make.
    """
    size = design.shape[1]
    ridge, slope = np.empty(size, np.float32), np.empty(size, np.float32)
    heading, image = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(vectors)):
        for axis in range(size):
            ridge[axis] = weights[row] if axis < size - 1 else bias_weight
            heading[axis] = vectors[row, axis]
        norm = enough = 0.0
        for step in range(steps + 1):
            for axis in range(size):
                image[axis] = ridge[axis] * heading[axis]
            for cell in range(np.uint64(cells.starts[row]), np.uint64(cells.starts[row + 1])):
                other = np.uint32(cells.columns[cell])
                along = biases[other] - cells.values[cell] if step == 0 else np.float32(0)
                for axis in range(size):
                    along += design[other, axis] * heading[axis]
                for axis in range(size):
                    image[axis] += along * design[other, axis]
            curvature = 0.0
            for axis in range(size):
                curvature += np.float64(heading[axis]) * image[axis]
            length = np.float32(norm / curvature if step else 0.0)
            before, norm = norm, 0.0
            for axis in range(size):
                vectors[row, axis] += length * heading[axis]
                slope[axis] = slope[axis] - length * image[axis] if step else -image[axis]
                norm += np.float64(slope[axis]) * slope[axis]
            enough = enough if step else max(TOLERANCE * norm, 1e-30)
            if norm <= enough:
                break
            turn = np.float32(norm / before if step else 0.0)
            for axis in range(size):
                heading[axis] = slope[axis] + turn * heading[axis]
