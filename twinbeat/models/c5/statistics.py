"""The means that C5 predicts with, and the cost of putting a row in each cluster.

For row u in cluster g and column v in cluster h, with M[...] the mean of the cells so selected:

    prediction  = M[u] + M[v] - M + I[g, h]
    interaction = I[g, h] = M[g, h] - M[g] - M[h] + M, and 0 for an empty block
    residual    = cell - M[u] - M[v] + M

A `whole` matrix has a zero wherever it has no cell; otherwise only the observed cells count.
When shrunk, M[u] and M[v] are M plus a shrunk bias, and I is the block's shrunk mean residual.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Positions, Rows
from twinbeat.models.factorisation.biases import Biases, sum_rows


def ratio(sums: NDArray[Any], counts: NDArray[Any], otherwise: float = 0.0) -> Doubles:
    means: Doubles = np.divide(sums, counts, out=np.full(sums.shape, otherwise), where=counts > 0)
    return means


class Side(NamedTuple):
    """The rows, or the columns."""

    clusters: Positions
    means: Doubles
    sizes: Doubles
    """For each cluster, how many of its members have a cell."""


class Blocks(NamedTuple):
    """The number of cells in each block, and their sum."""

    counts: Doubles
    sums: Doubles

    @property
    def mean(self) -> float:
        return float(self.sums.sum() / max(self.counts.sum(), 1))

    @property
    def interactions(self) -> Doubles:
        by_row = ratio(self.sums.sum(axis=1), self.counts.sum(axis=1))
        by_column = ratio(self.sums.sum(axis=0), self.counts.sum(axis=0))
        terms = ratio(self.sums, self.counts) - by_row[:, None] - by_column + self.mean
        return np.where(self.counts > 0, terms, 0.0)


class Margins(NamedTuple):
    """The rows' or the columns' totals, which no clustering changes."""

    counts: NDArray[np.int64]
    means: Doubles
    """The overall mean where there is no cell."""


def margins(
    cells: Rows, width: int, whole: bool, biases: Biases | None = None
) -> tuple[Margins, Margins, float]:
    """The margins of the rows and of the columns, and the overall mean."""
    across, down = cells.lengths, np.bincount(cells.columns, minlength=width)
    if biases is not None:
        mean = biases.mean
        return Margins(across, mean + biases.rows), Margins(down, mean + biases.columns), mean
    row_cells = (across > 0) * np.count_nonzero(down) if whole else across
    column_cells = (down > 0) * np.count_nonzero(across) if whole else down
    sums = sum_rows(cells, cells.values)
    mean = float(sums.sum() / max(row_cells.sum(), 1))
    column_sums = np.bincount(cells.columns, cells.values, width)
    return (
        Margins(across, ratio(sums, row_cells, mean)),
        Margins(down, ratio(column_sums, column_cells, mean)),
        mean,
    )


def terms(cells: Rows, row_means: Doubles, column_means: Doubles, mean: float, whole: bool) -> Rows:
    """What is tallied of each cell: its residual or, in a whole matrix, its value."""
    if whole:
        return cells
    residuals = cells.values - column_means.take(cells.columns)
    residuals -= np.repeat(row_means - mean, cells.lengths)
    return cells.with_values(residuals)


class Costs(NamedTuple):
    """A row's squared error in cluster g is `weights[g] @ tallies + offsets[g]`, plus a constant.

    A row's tallies are, for each column cluster in turn, its number of cells and their terms' sum.
    """

    weights: Doubles
    offsets: Doubles


def costs(interactions: Doubles, columns: Side, mean: float, whole: bool) -> Costs:
    """Σ over h of n[u, h]·I[g, h]² - 2·S[u, h]·I[g, h], for n cells whose residuals sum to S.

    In a whole matrix n is the size of h, and S follows from the row's sparse sums A:
    S[u, h] = A[u, h] - n·M[u] - Σ (M[v] - M) over v in h, where M[u] = Σ A[u, :] / Σ n.
    """
    if whole:
        sizes = columns.sizes
        lifts = np.bincount(columns.clusters, columns.means - mean, len(sizes))
        per_cell = np.zeros_like(interactions)
        per_sum = 2 * ((interactions @ sizes)[:, None] / max(sizes.sum(), 1) - interactions)
        offsets = interactions**2 @ sizes + 2 * interactions @ lifts
    else:
        per_cell, per_sum, offsets = interactions**2, -2 * interactions, np.zeros(len(interactions))
    weights = np.stack([per_cell, per_sum], axis=-1).reshape(len(interactions), -1)
    return Costs(np.ascontiguousarray(weights), offsets)
