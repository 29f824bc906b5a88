"""The inverse of a positive definite matrix, in place, by Gauss-Jordan elimination on tiles.

For each tile P of the diagonal in turn, with C the rest of its columns and A all the rest:

    A ← A - C·P⁻¹·Cᵀ        C ← C·P⁻¹        P ← -P⁻¹

That leaves minus the inverse (Goodnight's sweep, 1979). It takes n³ operations, as LAPACK does,
but they are plain products on fixed tiles, so any number of threads gives the same result.
"""

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats

TILE = 256
TILES_A_PRODUCT = 4


def invert(matrix: Floats) -> None:
    """Reads the lower triangle. Raises `LinAlgError` if the matrix is not positive definite."""
    tiles = spans(len(matrix), TILE)

    def mirror(tile: slice) -> None:
        matrix[tile, : tile.stop] *= -1
        for other in spans(tile.start, TILE):
            matrix[other, tile] = matrix[tile, other].T

    with threadpool_limits(1, "blas"):  # As `one_blas_thread`, with SciPy's own too.
        for pivot in tiles:
            _sweep(matrix, pivot, [tile for tile in tiles if tile != pivot])
    in_threads(mirror, tiles)


def _sweep(matrix: Floats, pivot: slice, others: list[slice]) -> None:
    """With P⁻¹ = RᵀR, A loses (C·Rᵀ)(C·Rᵀ)ᵀ, which rounds far less than a product with P⁻¹."""
    root: Floats = lapack.strtri(np.linalg.cholesky(matrix[pivot, pivot]), lower=True)[0]
    halves = np.zeros((len(matrix), len(root)), np.float32)

    def solve(tile: slice) -> None:
        column = matrix[tile, pivot] if tile.start > pivot.start else matrix[pivot, tile].T
        np.matmul(column, root.T, halves[tile])
        column[:] = halves[tile] @ root

    def reduce(tile: slice) -> None:
        for first, stop in ((0, min(pivot.start, tile.start)), (pivot.stop, tile.start)):
            for start in range(first, stop, TILES_A_PRODUCT * TILE):
                part = slice(start, min(start + TILES_A_PRODUCT * TILE, stop))
                matrix[tile, part] -= halves[tile] @ halves[part].T
        matrix[tile, tile] -= halves[tile] @ halves[tile].T

    in_threads(solve, others)
    in_threads(reduce, others[::-1])  # The longest first, so that the threads end together.
    matrix[pivot, pivot] = -root.T @ root
