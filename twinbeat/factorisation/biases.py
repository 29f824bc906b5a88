"""Shrunk biases: cell ≈ mean + row bias + column bias.

    bias = Σ (cell - mean - the other side's bias) / (number of cells + strength)

A strength is a number of imaginary cells that agree with the mean.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.factorisation.holdout import Holdout
from twinbeat.rows import Doubles, Rows

ROUNDS = 3
STRENGTHS = (3.0, 0.1, 0.3, 0.6, 1.0, 2.0, 5.0, 8.0, 12.0, 20.0, 35.0, 60.0)
"""The first wins a tie, as when no cell is held out."""


class Biases(NamedTuple):
    mean: float
    rows: Doubles
    columns: Doubles
    strengths: Doubles
    """Of the rows, and of the columns."""

    @staticmethod
    def of(cells: Rows, width: int, strengths: Doubles) -> "Biases":
        return _alternate(cells, width, lambda axis, *_: float(strengths[axis]))

    @staticmethod
    def tuned(holdout: Holdout, width: int) -> "Biases":
        """Of the kept cells. Each step takes the strength that best predicts the others."""
        places = holdout.rows, holdout.columns

        def best(axis: int, sums: Doubles, counts: NDArray[Any], others: Doubles) -> float:
            wanted = holdout.values - others[places[1 - axis]]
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
    cells: Rows, width: int, strength_of: Callable[[int, Doubles, NDArray[Any], Doubles], float]
) -> Biases:
    columns, across = cells.columns.astype(np.intp), cells.lengths
    down, row_totals = np.bincount(columns, minlength=width), sum_rows(cells, cells.values)
    mean = float(row_totals.sum() / max(len(columns), 1))
    row_totals -= mean * across
    column_totals = np.bincount(columns, cells.values, width) - mean * down
    by_column, strengths = np.zeros(width), np.zeros(2)
    for _ in range(ROUNDS):
        sums = row_totals - sum_rows(cells, by_column.take(columns))
        strengths[0] = strength_of(0, sums, across, mean + by_column)
        by_row = sums / (across + strengths[0])
        sums = column_totals - np.bincount(columns, np.repeat(by_row, across), width)
        strengths[1] = strength_of(1, sums, down, mean + by_row)
        by_column = sums / (down + strengths[1])
    return Biases(mean, by_row, by_column, strengths)
