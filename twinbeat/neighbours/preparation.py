"""What may be done to the rows of a matrix before its columns are compared."""

import numpy as np

from twinbeat.rows import Doubles, Rows


def row_means(rows: Rows) -> Doubles:
    """0 for an empty row."""
    return np.bincount(rows.owners, rows.values, rows.height) / np.maximum(rows.lengths, 1)


def centred(rows: Rows) -> Rows:
    """Each row less its mean. The cosine of columns centred so is the adjusted cosine."""
    return rows.with_values(rows.values - np.repeat(row_means(rows), rows.lengths))


def newest(rows: Rows, limit: int) -> Rows:
    """The last `limit` entries of each row, since comparing costs the square of a row's length."""
    if rows.lengths.max(initial=0) <= limit:
        return rows
    ends = np.repeat(rows.starts[1:], rows.lengths)
    return rows.where(ends - np.arange(len(ends)) <= limit)


def typical_value(rows: Rows) -> float:
    """The mean size of a value, to divide by: 1 if there is none but zero."""
    return float(np.abs(rows.values).mean(dtype=np.float64)) if rows.values.any() else 1.0
