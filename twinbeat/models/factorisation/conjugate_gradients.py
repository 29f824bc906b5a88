"""A ridge regression for each row of a sparse matrix, by conjugate gradients.

    (diag(ridge) + Σ w·zzᵀ) x = Σ t·z

The sums are over the row's cells, z being the design's vector for a cell's column. An implicit cell
of value v has w = v and t = 1 + v. An explicit one has w = 1 and t = v - its column's bias.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import inline_kernel, vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch, prefetch_entry
from twinbeat.core.rows import Floats, Positions, Rows
from twinbeat.models.factorisation.packed import Codes

Four = tuple[np.uint32, np.uint32, np.uint32, np.uint32]
ZERO, ONE = np.float32(0), np.float32(1)
CELLS_IN_CACHE = 1024
"""The vectors of so many cells stay in the cache from one step to the next."""


class Regression(NamedTuple):
    design: Floats | Codes
    biases: Floats
    """Of the columns. With none, the cells are implicit."""
    last_ridge: float
    """On the last number of each x. The others have their row's ridge."""
    tolerance: float
    """The share of its first squared residual at which a row is left alone."""
    scales: Floats = np.empty(0, np.float32)
    """Of the design's vectors, if they are packed."""


@vector_kernel
def descend(
    cells: Rows, first: int, problem: Regression, ridges: Floats, vectors: Floats, steps: int
) -> None:
    """Move `vectors` towards the x of the rows from `first` on, by up to `steps` steps.

    Step 0 finds the residual, by the same pass over the cells that later steps make.
    """
    design, biases, last_ridge, tolerance, scales = problem
    starts, columns, values = cells
    size, implicit = design.shape[1], not len(biases)
    residual = np.empty(size, np.float32)
    direction, image = np.empty(size, np.float32), np.empty(size, np.float32)
    pulls = np.empty(4, np.float32)
    for row in range(len(vectors)):
        ridge, start, stop = ridges[row], starts[first + row], starts[first + row + 1]
        for axis in range(size):
            direction[axis] = vectors[row, axis]
        error = enough = 0.0
        for step in range(steps + 1):
            for axis in range(size):
                image[axis] = ridge * direction[axis]
            image[-1] = last_ridge * direction[-1]
            # image += Σ (w·z·direction - t)·z, where t counts only in step 0.
            for group in range((stop - start + 3) >> 2):
                cell = start + 4 * group
                if step == 0 or stop - start > CELLS_IN_CACHE:
                    for place in range(4):
                        coming = columns[np.uint64(min(cell + AHEAD + place, len(columns) - 1))]
                        prefetch(design, coming)
                        prefetch_entry(scales, coming)
                four = _four(columns, cell, stop - 1)
                _four_dots(design, four, direction, pulls)
                for place in range(4):
                    column, value = four[place], values[np.uint64(min(cell + place, stop - 1))]
                    scale = scales[column] if len(scales) else ONE
                    pull = scale * pulls[place] * (value if implicit else ONE)
                    if step == 0:
                        pull -= ONE + value if implicit else value - biases[column]
                    pulls[place] = scale * pull if cell + place < stop else ZERO
                _add_four(design, four, pulls, image)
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
def _four(columns: Positions, cell: int, last: int) -> Four:
    """Four cells at a time share their reads and writes. The last is repeated to make up four."""
    return (
        np.uint32(columns[np.uint64(cell)]),
        np.uint32(columns[np.uint64(min(cell + 1, last))]),
        np.uint32(columns[np.uint64(min(cell + 2, last))]),
        np.uint32(columns[np.uint64(min(cell + 3, last))]),
    )


@inline_kernel
def _four_dots(design: Floats | Codes, four: Four, x: Floats, dots: Floats) -> None:
    """dots = design[four] · x"""
    a = b = c = d = ZERO
    for axis in range(len(x)):
        a += np.float32(design[four[0], axis]) * x[axis]
        b += np.float32(design[four[1], axis]) * x[axis]
        c += np.float32(design[four[2], axis]) * x[axis]
        d += np.float32(design[four[3], axis]) * x[axis]
    dots[0], dots[1], dots[2], dots[3] = a, b, c, d


@inline_kernel
def _add_four(design: Floats | Codes, four: Four, pulls: Floats, image: Floats) -> None:
    """image += pulls · design[four]"""
    a, b, c, d = pulls[0], pulls[1], pulls[2], pulls[3]
    for axis in range(len(image)):
        image[axis] += (
            a * np.float32(design[four[0], axis])
            + b * np.float32(design[four[1], axis])
            + c * np.float32(design[four[2], axis])
            + d * np.float32(design[four[3], axis])
        )


@inline_kernel
def _dot(one: Floats, other: Floats) -> float:
    """In double precision, since the squares of large values overflow single."""
    total = 0.0
    for axis in range(len(one)):
        total += np.float64(one[axis]) * other[axis]
    return total
