"""Each column regressed on all the others, in closed form.

    P = (XᵀX + λI)⁻¹                  link(a, b) = -P[a, b] / P[b, b]

With few rows the same links come from a smaller inverse, by Woodbury's identity:

    S = Xᵀ(XXᵀ + λI)⁻¹X = I - λP      link(a, b) = S[a, b] / (1 - S[b, b])

One square array is held, and inverted in place. A large one is spared where its spectrum gives S
closely enough. Links are made and thinned a block at a time.
"""

from collections.abc import Callable
from math import isqrt

import numpy as np
from scipy.sparse import csr_array

from twinbeat.core.errors import SettingsError
from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads, kernel, spans
from twinbeat.core.rows import Floats, Mask, Positions, Rows
from twinbeat.core.top_k import rows_of_keys, select
from twinbeat.models.ease.inversion import invert
from twinbeat.models.ease.spectrum import Spectrum

BLOCK = 128
ALWAYS_EXACT = 2048
"""The side of an inverse that takes too little time to be worth sparing."""
COLUMNS_AN_EIGENVALUE = 16
DENSE_SPEED_UP = 10
"""About how many operations of an inversion take as long as one of a sparse product."""

Blocks = Callable[[slice], Floats]


def solve_links(
    rows: Rows, width: int, ridge: float, count: int, memory_mb: float
) -> tuple[Rows, Mask]:
    """The `count` strongest links of each column, and which columns fitted into the memory."""
    rows = rows._replace(starts=rows.starts[np.append(True, rows.lengths > 0)])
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
    problem = rows, len(chosen), ridge
    large = (rows.height if dual else len(chosen)) > ALWAYS_EXACT
    spectral = spectral_links(*problem) if large else None
    links_from = spectral or (dual_links if dual else primal_links)(*problem)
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

    leverages = np.concatenate(in_threads(leverage, spans(width, 4 * BLOCK)))
    scaled = holders.values / (1 - leverages[holders.owners])
    targets = csr_array((scaled, holders.columns, holders.starts), columns.shape)
    return lambda block: np.ascontiguousarray((targets @ (columns[block] @ inverse).T).T)


def spectral_links(rows: Rows, width: int, ridge: float) -> Blocks | None:
    """Nearly the same as `primal_links`, or None if they would not be."""
    spectrum = Spectrum.of(rows, width, ridge, min(rows.height, width) // COLUMNS_AN_EIGENVALUE)
    if spectrum is None:
        return None
    holders, (slope, correction) = transpose(rows, width), spectrum
    scaled = holders.with_values(slope * holders.values)
    energy = np.bincount(rows.columns, rows.values**2, width)
    leverages = slope * energy - np.einsum("ij,ij->i", correction, correction)
    # No column has more than it would have alone, though rounding may say so of a busy one.
    scales = 1 / (1 - np.minimum(leverages, energy / (energy + ridge)).astype(np.float32))

    def links(block: slice) -> Floats:
        lines: Floats = -correction[block] @ correction.T
        _add_gram(rows, scaled, block.start, lines)
        lines *= scales
        return lines

    return links


def _inverse_gram(rows: Rows, holders: Rows, ridge: float) -> Floats:
    """(XᵀX + λI)⁻¹, given X and its transpose."""
    size = holders.height
    gram = np.zeros((size, size), np.float32)
    in_threads(lambda block: _add_gram(rows, holders, block.start, gram[block]), spans(size, BLOCK))
    np.fill_diagonal(gram, gram.diagonal() + ridge)
    try:
        invert(gram)
    except np.linalg.LinAlgError as error:
        raise SettingsError(
            "The items cannot be told apart. Raise the regularisation of ease."
        ) from error
    return gram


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
