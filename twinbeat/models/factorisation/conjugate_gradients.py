"""A ridge regression for each row of a sparse matrix, by conjugate gradients.

    (diag(ridge) + Σ w·zzᵀ) x = Σ t·z

The sums are over the row's cells, z being the design's vector for a cell's column. An implicit cell
of value v has w = v and t = 1 + v. An explicit one has w = 1 and t = v - its column's bias.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import inline_kernel, vector_kernel
from twinbeat.core.rows import Floats, Rows


class Regression(NamedTuple):
    design: Floats
    biases: Floats
    """Of the columns. With none, the cells are implicit."""
    last_ridge: float
    """On the last number of each x. The others have their row's ridge."""
    tolerance: float
    """The share of its first squared residual at which a row is left alone."""


@vector_kernel
def descend(
    cells: Rows, first: int, problem: Regression, ridges: Floats, vectors: Floats, steps: int
) -> None:
    """Move `vectors` towards the x of the rows from `first` on, by up to `steps` steps.

    Step 0 finds the residual, by the same pass over the cells that later steps make.
    """
    design, biases, last_ridge, tolerance = problem
    size = design.shape[1]
    residual = np.empty(size, np.float32)
    direction, image = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(len(vectors)):
        ridge = ridges[row]
        for axis in range(size):
            direction[axis] = vectors[row, axis]
        error = enough = 0.0
        for step in range(steps + 1):
            for axis in range(size):
                image[axis] = ridge * direction[axis]
            image[-1] = last_ridge * direction[-1]
            _add_cells(cells, first + row, design, biases, direction, step == 0, image)
            if step == 0:
                for axis in range(size):
                    residual[axis] = direction[axis] = -image[axis]
                error = _dot(residual, residual)
                enough = max(tolerance * error, 1e-30)
            else:
                stride = np.float32(error / _dot(direction, image))
                for axis in range(size):
                    vectors[row, axis] += stride * direction[axis]
                    residual[axis] -= stride * image[axis]
                if step == steps:
                    break
                before, error = error, _dot(residual, residual)
                turn = np.float32(error / before)
                for axis in range(size):
                    direction[axis] = residual[axis] + turn * direction[axis]
            if error <= enough:
                break


@inline_kernel
def _add_cells(
    cells: Rows, row: int, design: Floats, biases: Floats, x: Floats, targets: bool, image: Floats
) -> None:
    """image += Σ (w·z·x - t)·z, where t counts only with `targets`."""
    for cell in range(np.uint64(cells.starts[row]), np.uint64(cells.starts[row + 1])):
        column, value = np.uint32(cells.columns[cell]), cells.values[cell]
        pull = np.float32(0)
        for axis in range(len(x)):
            pull += design[column, axis] * x[axis]
        if not len(biases):
            pull = value * pull - (np.float32(1) + value) if targets else value * pull
        elif targets:
            pull -= value - biases[column]
        for axis in range(len(x)):
            image[axis] += pull * design[column, axis]


@inline_kernel
def _dot(one: Floats, other: Floats) -> float:
    """In double precision, since the squares of large values overflow single."""
    total = 0.0
    for axis in range(len(one)):
        total += np.float64(one[axis]) * other[axis]
    return total
