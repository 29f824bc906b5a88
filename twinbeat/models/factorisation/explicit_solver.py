"""Alternating least squares, along a path of weakening penalties (Mazumder et al., JMLR 2010).

Each level starts from the vectors of the last, so trying them all costs little more than one fit.
The path ends when the held-out cells stop gaining, and the last sweeps take those cells in too.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import Floats, Rows
from twinbeat.models.factorisation.biases import Biases
from twinbeat.models.factorisation.filled import Filled
from twinbeat.models.factorisation.holdout import Holdout
from twinbeat.models.factorisation.ridge import Penalty, improve

LEVELS = tuple(1.8 * 0.85**step for step in range(20))
"""In standard deviations of what the biases leave, so that they suit values of any scale."""
UNTESTED_LEVEL = 0.5
SWEEPS_A_LEVEL = 5
LAST_SWEEPS = 4
STEPS = 3


class BiasedFactors(NamedTuple):
    mean: float
    columns: Floats
    penalties: tuple[Penalty, Penalty]
    """Of the rows, and of the columns."""
    errors: list[float]
    """The held-out mean squared error at each level that was tried."""


def factorise(cells: Rows, width: int, factors: int, seed: int) -> BiasedFactors:
    """A column with no cell gets zeros."""
    filled = Filled.of(cells, width)
    found = _factorise_filled(filled.cells, filled.width, factors, seed)
    columns = np.zeros((width, factors + 1), np.float32)
    columns[filled.columns] = found.columns
    return found._replace(columns=columns)


def _factorise_filled(cells: Rows, width: int, factors: int, seed: int) -> BiasedFactors:
    holdout = Holdout.of(cells, seed)
    biases = Biases.tuned(holdout, width)
    size = max(len(cells.values), 1)
    spread = float(np.sqrt(np.square(biases.residuals(holdout.kept)).sum() / size)) or 1.0
    typical = [size / max(side, 1) for side in (cells.height, width)]

    rows = np.zeros((cells.height, factors + 1), np.float32)
    columns = np.random.default_rng(seed).standard_normal((width, factors + 1), np.float32)
    columns *= 0.1 * spread**0.5
    rows[:, -1], columns[:, -1] = biases.rows, biases.columns

    def penalties(level: float) -> tuple[Penalty, Penalty]:
        by_row, by_column = (
            Penalty(level * spread, typical[axis], float(biases.strengths[axis])) for axis in (0, 1)
        )
        return by_row, by_column

    def sweep(matrix: tuple[Rows, Rows], level: float, times: int) -> None:
        by_row, by_column = penalties(level)
        for _ in range(times):
            improve(matrix[0], columns, by_row, rows, STEPS)
            improve(matrix[1], rows, by_column, columns, STEPS)

    errors: list[float] = []
    chosen, matrix = UNTESTED_LEVEL, _both_ways(holdout.kept, width, biases.mean)
    for level in LEVELS if len(holdout.values) else ():
        before = rows.copy(), columns.copy()
        sweep(matrix, level, SWEEPS_A_LEVEL)
        found = biases.mean + deviations(rows[holdout.rows], columns[holdout.columns])
        errors.append(float(np.square(holdout.values - found, dtype=np.float64).mean()))
        if len(errors) > 1 and errors[-1] > min(errors) * (1 + 1e-4):
            rows, columns = before
            break
        chosen = level
    sweep(_both_ways(cells, width, biases.mean), chosen, LAST_SWEEPS)
    return BiasedFactors(biases.mean, columns, penalties(chosen), errors)


def deviations(rows: Floats, columns: Floats) -> Floats:
    """For each pair of vectors, the product of their factors plus both biases."""
    products: Floats = np.einsum("ij,ij->i", rows[:, :-1], columns[:, :-1])
    return products + rows[:, -1] + columns[:, -1]


def _both_ways(cells: Rows, width: int, mean: float) -> tuple[Rows, Rows]:
    centred = cells.with_values(cells.values - mean)
    return centred, transpose(centred, width)
