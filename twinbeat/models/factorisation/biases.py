"""Shrunk biases: cell ≈ mean + row bias + column bias.

    bias = (Σ (cell - mean - the other side's bias) + strength · prior) / (cells + strength)

A strength is a number of imaginary cells that agree with the prior. A row's prior is 0. A column's
is the bias that is usual for its number of cells, since popularity and value often go together.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Offsets, Rows
from twinbeat.models.factorisation.holdout import Holdout

ROUNDS = 3
STRENGTHS = (3.0, 0.1, 0.3, 0.6, 1.0, 2.0, 5.0, 8.0, 12.0, 20.0, 35.0, 60.0)
"""The first wins a tie, as when no cell is held out."""
BAND_STRENGTH = 100.0
"""Keeps a small table from showing a trend by chance."""


class Biases(NamedTuple):
    mean: float
    rows: Doubles
    columns: Doubles
    unseen: float
    """The bias of a column with no cell, which is taken to be like those with one."""
    strengths: Doubles
    """Of the rows, and of the columns."""

    @staticmethod
    def of(cells: Rows, width: int, strengths: Doubles) -> "Biases":
        return _alternate(cells, width, lambda axis, *_: float(strengths[axis]))

    @staticmethod
    def tuned(holdout: Holdout, width: int) -> "Biases":
        """Of the kept cells. Each step takes the strength that best predicts the others."""
        places = holdout.rows, holdout.columns

        def best(axis: int, sums: Doubles, counts: Offsets, base: tuple[Doubles, Doubles]) -> float:
            wanted = holdout.values - base[0][holdout.rows] - base[1][holdout.columns]
            sums, counts = sums[places[axis]], counts[places[axis]]
            return min(STRENGTHS, key=lambda s: np.square(wanted - sums / (counts + s)).sum())

        return _alternate(holdout.kept, width, best)

    def residuals(self, cells: Rows) -> Doubles:
        levels = np.repeat(self.mean + self.rows, cells.lengths)
        return cells.values - levels - self.columns.take(cells.columns)

    def missed(self, holdout: Holdout) -> Doubles:
        """The residuals of the held-out cells."""
        return holdout.values - (
            self.mean + self.rows[holdout.rows] + self.columns[holdout.columns]
        )


def sum_rows(cells: Rows, values: NDArray[Any]) -> Doubles:
    """For each row, the sum of the `values` that stand for its cells."""
    filled = cells.lengths > 0
    sums = np.zeros(cells.height)
    sums[filled] = np.add.reduceat(values, cells.starts[:-1][filled], dtype=np.float64)
    return sums


def _alternate(
    cells: Rows,
    width: int,
    strength_of: Callable[[int, Doubles, Offsets, tuple[Doubles, Doubles]], float],
) -> Biases:
    columns, across = cells.columns.astype(np.intp), cells.lengths
    down, row_totals = np.bincount(columns, minlength=width), sum_rows(cells, cells.values)
    mean = float(row_totals.sum() / max(len(columns), 1))
    row_totals -= mean * across
    column_totals = np.bincount(columns, cells.values, width) - mean * down
    by_column, strengths = np.zeros(width), np.zeros(2)
    for _ in range(ROUNDS):
        sums = row_totals - sum_rows(cells, by_column.take(columns))
        strengths[0] = strength_of(0, sums, across, (np.full(cells.height, mean), by_column))
        by_row = sums / (across + strengths[0])
        sums = column_totals - np.bincount(columns, np.repeat(by_row, across), width)
        priors, unseen = _priors(sums, down)
        sums -= priors * down
        strengths[1] = strength_of(1, sums, down, (mean + by_row, priors))
        by_column = priors + sums / (down + strengths[1])
    return Biases(mean, by_row, by_column, unseen, strengths)


def _priors(sums: Doubles, counts: Offsets) -> tuple[Doubles, float]:
    """The shrunk mean over the columns with 1 cell, 2 or 3, 4 to 7, and so on; and the first."""
    bands = np.log2(np.maximum(counts, 1)).astype(np.intp)
    means = np.bincount(bands, sums, 1) / (np.bincount(bands, counts, 1) + BAND_STRENGTH)
    return means[bands], float(means[0])
