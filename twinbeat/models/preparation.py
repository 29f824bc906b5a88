"""What may be done to the rows of a matrix before its columns are compared."""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Floats, Positions, Rows, starts_of
from twinbeat.data.kinds import Kind


@kernel
def row_means(rows: Rows) -> Doubles:
    """0 for an empty row."""
    means = np.empty(len(rows.starts) - 1)
    for row in range(len(means)):
        total = 0.0
        for entry in range(np.uint64(rows.starts[row]), np.uint64(rows.starts[row + 1])):
            total += rows.values[entry]
        means[row] = total / max(rows.starts[row + 1] - rows.starts[row], 1)
    return means


def row_squares(rows: Rows) -> Doubles:
    squares = np.square(rows.values, dtype=np.float64)
    return np.asarray(np.bincount(rows.owners, squares, rows.height), np.float64)


def centred(rows: Rows) -> Rows:
    """Each row less its mean. The cosine of columns centred so is the adjusted cosine."""
    return rows.with_values(rows.values - np.repeat(row_means(rows), rows.lengths))


def strengths(cells: Rows, kind: Kind) -> Rows:
    """How much each entry speaks for its item: a rating below its user's mean speaks against."""
    return centred(cells) if kind == "ratings" else cells


def type_weights(cells: Rows, kind: Kind) -> Floats:
    """For a model that reads no values. Those of clicks are the weights of their types."""
    return cells.values if kind == "clicks" else np.ones_like(cells.values)


def newest(rows: Rows, limit: int) -> Rows:
    """The last `limit` entries of each row, since comparing costs the square of a row's length."""
    lengths = rows.lengths
    if lengths.max(initial=0) <= limit:
        return rows
    kept = np.minimum(lengths, limit)
    runs = np.column_stack([lengths - kept, kept]).ravel()
    keep = np.repeat(np.tile([False, True], rows.height), runs)
    return Rows(starts_of(kept), rows.columns[keep], rows.values[keep])


def with_other_takers(rows: Rows, takers: Positions) -> Rows:
    """Some rows of a matrix, and for each of their columns one that stands for all the others.

    Columns then have about their whole length, as a cosine needs, and share nothing more.
    """
    columns, counts = np.unique(rows.columns, return_counts=True)
    squares = np.maximum(takers[columns] - counts, 0) * np.square(rows.values).sum()
    values = np.sqrt(squares / max(len(rows.values), 1))
    return Rows.stack([rows, Rows.of_lengths(np.ones_like(columns), columns, values)])


def typical_value(rows: Rows) -> float:
    """The mean size of a value, to divide by: 1 if there is none but zero."""
    return float(np.abs(rows.values).mean(dtype=np.float64)) if rows.values.any() else 1.0
