"""Each column regressed on all the others, in closed form.

    P = (XᵀX + λI)⁻¹                  link(a, b) = -P[a, b] / P[b, b]

With few rows the same links come from a smaller inverse, by Woodbury's identity:

    S = Xᵀ(XXᵀ + λI)⁻¹X = I - λP      link(a, b) = S[a, b] / (1 - S[b, b])

One square array is held, and inverted in place. Links are made and thinned a block at a time.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from twinbeat.core.errors import SettingsError
from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads, kernel, spans
from twinbeat.core.rows import Floats, Mask, Positions, Rows
from twinbeat.core.top_k import rows_of_keys, select

BLOCK = 64
DENSE_SPEED_UP = 10
"""About how many operations of an inversion take as long as one of a sparse product."""

Blocks = Callable[[slice], Floats]


def solve_links(
    rows: Rows, width: int, ridge: float, count: int, memory_mb: float
) -> tuple[Rows, Mask]:
    """The `count` strongest links of each column, and which columns fitted into the memory."""
    rows = rows.take(np.flatnonzero(rows.lengths))
    energy = np.bincount(rows.columns, rows.values**2, width)
    used = int(np.count_nonzero(energy))
    side = min(isqrt(int(memory_mb * 2**20) // 4), used)
    dual = rows.height**3 + DENSE_SPEED_UP * used * (len(rows.columns) + used) < side**3
    chosen = np.sort(np.argsort(-energy, kind="stable")[: used if dual else side]).astype(np.int32)
    places = np.full(width, -1, np.int32)
    places[chosen] = np.arange(len(chosen))
    if not len(chosen):
        return rows.take(places), places >= 0
    rows = rows._replace(columns=places[rows.columns]).where(places[rows.columns] >= 0)
    links_from = (dual_links if dual else primal_links)(rows, len(chosen), ridge)
    everyone = np.arange(len(chosen), dtype=np.int32)

    def thin(block: slice) -> Rows:
        links = links_from(block)
        np.fill_diagonal(links[:, block], 0)
        kept = _strongest(links, everyone, min(count, len(chosen)))
        return Rows(kept.starts, chosen[kept.columns], links[kept.owners, kept.columns])

    return Rows.stack(in_threads(thin, spans(len(chosen), BLOCK))).take(places), places >= 0


def primal_links(rows: Rows, width: int, ridge: float) -> Blocks:
    """The links from any block of columns. Those to themselves mean nothing."""
    inverse = _inverse_gram(rows, transpose(rows, width), ridge)
    scales: Floats = -np.reciprocal(inverse.diagonal())
    return lambda block: inverse[block] * scales


def dual_links(rows: Rows, width: int, ridge: float) -> Blocks:
    """The same as `primal_links`."""
    holders = transpose(rows, width)
    inverse = _inverse_gram(holders, rows, ridge)
    columns = csr_array((holders.values, holders.columns, holders.starts), (width, rows.height))

    def leverage(block: slice) -> Floats:
        return np.asarray(((columns[block] @ inverse) * columns[block].toarray()).sum(axis=1))

    leverages = np.concatenate(in_threads(leverage, spans(width, 8 * BLOCK)))
    scaled = holders.values / (1 - leverages[holders.owners])
    targets = csr_array((scaled, holders.columns, holders.starts), columns.shape)
    return lambda block: np.ascontiguousarray((targets @ (columns[block] @ inverse).T).T)


def _inverse_gram(rows: Rows, holders: Rows, ridge: float) -> Floats:
    """(XᵀX + λI)⁻¹, given X and its transpose."""
    size = holders.height
    gram = np.zeros((size, size), np.float32)
    in_threads(lambda block: _add_gram(rows, holders, block.start, gram[block]), spans(size, BLOCK))
    np.fill_diagonal(gram, gram.diagonal() + ridge)
    with threadpool_limits(1, "blas"):  # As `one_blas_thread`, with SciPy's own too.
        factor, failed = lapack.spotrf(gram.T, overwrite_a=True)
        if failed:
            raise SettingsError("The items cannot be told apart. Raise the regularisation of ease.")
        inverse: Floats = lapack.spotri(factor, overwrite_c=True)[0].T
    for block in spans(size, BLOCK):  # LAPACK fills one triangle.
        inverse[block, block] += np.tril(inverse[block, block], -1).T
        inverse[: block.start, block] = inverse[block, : block.start].T
    return inverse


@kernel
def _add_gram(rows: Rows, holders: Rows, first: int, gram: Floats) -> None:
    """gram[a - first, b] += Σ x[r, a] · x[r, b]"""
    for line in range(len(gram)):
        sums = gram[line]
        for holder in range(holders.starts[first + line], holders.starts[first + line + 1]):
            row, weight = holders.columns[holder], holders.values[holder]
            for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
                sums[np.uint32(rows.columns[entry])] += weight * rows.values[entry]


@kernel
def _strongest(links: Floats, everyone: Positions, count: int) -> Rows:
    """The `count` largest absolute values of each row."""
    starts = np.zeros(len(links) + 1, np.int64)
    keys = np.empty(len(links) * count + len(everyone), np.int64)
    sizes = np.empty(len(everyone), np.float32)
    for row in range(len(links)):
        for column in range(len(sizes)):
            sizes[column] = abs(links[row, column])
        starts[row + 1] = starts[row] + select(everyone, sizes, count, keys[starts[row] :])
    return rows_of_keys(starts, keys)
