"""Shrunk cosine between columns, found one column at a time so that no square array is needed.

With columns scaled to unit length, the similarity of a and b is (Σ x[r,a]·x[r,b]) · n/(n + λ) over
the n rows that hold both. The sum lies in [-1, 1], so adding TALLY to every product lets one double
carry both it and n, and the inner loop touches memory once. Indices are cast to unsigned there,
which spares numba's test for negative ones.
"""

import numpy as np

from twinbeat.core.kernels import in_threads, kernel, spans
from twinbeat.core.rows import Doubles, Floats, Mask, Positions, Rows
from twinbeat.core.top_k import rows_of_keys, select

TALLY = 4.0
ROUNDING = 1e-6
"""A cosine below this cannot be told from zero in single precision."""
SHARDS = 64


def nearest_columns(
    rows: Rows, wanted: Mask, count: int, shrinkage: float, min_support: int = 1
) -> Rows:
    """For each column marked in `wanted`, the `count` others most similar to it, in no order.

    Only positive similarities are kept, and ties go to the lower position. The result has a row
    for every column. Beyond one pass over the matrix, only the wanted columns cost anything.
    """
    used = np.bincount(rows.columns, minlength=len(wanted)) > 0
    if not used.all():  # The search pays for every column, so empty ones are left out.
        columns, places = np.flatnonzero(used).astype(np.int32), np.cumsum(used, dtype=np.int32) - 1
        rows = rows._replace(columns=places[rows.columns])
        found = nearest_columns(rows, wanted[used], count, shrinkage, min_support)
        starts = found.starts[np.append(0, places + 1)]
        return Rows(starts, columns[found.columns], found.values)
    width, (unit, holders) = len(wanted), _unit_columns(rows, wanted)

    def search(shard: slice) -> Rows:
        limits = min(count, width), float(shrinkage), min_support
        return _search(unit, holders, shard.start, shard.stop, *limits)

    return Rows.stack(in_threads(search, spans(width, width // SHARDS + 1) or [slice(0, 0)]))


@kernel
def _unit_columns(rows: Rows, wanted: Mask) -> tuple[Rows, Rows]:
    """The matrix with columns of unit length, and the transpose of its wanted columns."""
    scales = np.zeros(len(wanted))
    starts = np.zeros(len(wanted) + 1, np.int64)
    for entry, column in enumerate(rows.columns):
        scales[column] += np.float64(rows.values[entry]) * rows.values[entry]
        starts[column + 1] += wanted[column]
    cursors = np.empty(len(wanted), np.int64)
    for column in range(len(wanted)):
        scales[column] = 1 / np.sqrt(scales[column]) if scales[column] else 0.0
        cursors[column] = starts[column]
        starts[column + 1] += starts[column]
    unit = np.empty(len(rows.values), np.float32)
    holders = Rows(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32))
    for row in range(len(rows.starts) - 1):
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[entry]
            unit[entry] = rows.values[entry] * scales[column]
            if wanted[column]:
                holders.columns[cursors[column]] = row
                holders.values[cursors[column]] = unit[entry]
                cursors[column] += 1
    return Rows(rows.starts, rows.columns, unit), holders


@kernel
def _search(
    unit: Rows, holders: Rows, first: int, last: int, count: int, shrinkage: float, min_support: int
) -> Rows:
    """The neighbours of the columns from `first` up to `last`."""
    width = len(holders.starts) - 1
    sums, met_sums = np.zeros(width), np.empty(width)
    everyone, met = np.empty(width, np.int32), np.empty(width + 1, np.int32)
    for column in range(width):
        everyone[column] = column
    scores = np.empty(width, np.float32)
    starts = np.zeros(last - first + 1, np.int64)
    keys = np.empty((last - first) * count + width, np.int64)
    for column in range(first, last):
        span = slice(holders.starts[column], holders.starts[column + 1])
        rows, weights = holders.columns[span], holders.values[span]
        products = 0
        for row in rows:
            products += unit.starts[row + 1] - unit.starts[row]
        if products > width:  # Then reading every sum is cheaper than noting which were touched.
            _add_products(unit, rows, weights, sums)
            sums[column] = 0.0
            size, others, their_sums = width, everyone, sums
        else:
            size = _gather_products(unit, rows, weights, column, sums, met, met_sums)
            others, their_sums = met, met_sums
        _drain_into_scores(their_sums[:size], shrinkage, min_support, scores)
        filled = starts[column - first]
        starts[column - first + 1] = filled + select(others, scores[:size], count, keys[filled:])
    return rows_of_keys(starts, keys)


@kernel
def _add_products(unit: Rows, rows: Positions, weights: Floats, sums: Doubles) -> None:
    """sums[b] += weight·x[r,b] + TALLY, for every entry of these rows."""
    for index, row in enumerate(rows):
        weight = np.float64(weights[index])
        for entry in range(np.uint64(unit.starts[row]), np.uint64(unit.starts[row + 1])):
            sums[np.uint32(unit.columns[entry])] += weight * unit.values[entry] + TALLY


@kernel
def _gather_products(
    unit: Rows,
    rows: Positions,
    weights: Floats,
    column: int,
    sums: Doubles,
    met: Positions,
    met_sums: Doubles,
) -> int:
    """`_add_products`, but moving the sums of the other columns it meets into a short list."""
    size = 0
    sums[column] = TALLY  # As if met already, which keeps a column out of its own list.
    for index, row in enumerate(rows):
        weight = np.float64(weights[index])
        for entry in range(np.uint64(unit.starts[row]), np.uint64(unit.starts[row + 1])):
            other = np.uint32(unit.columns[entry])
            met[np.uint64(size)] = other
            size += sums[other] < 1.0
            sums[other] += weight * unit.values[entry] + TALLY
    sums[column] = 0.0
    for index in range(size):
        other = np.uint32(met[index])
        met_sums[index] = sums[other]
        sums[other] = 0.0
    return size


@kernel
def _drain_into_scores(sums: Doubles, shrinkage: float, min_support: int, scores: Floats) -> None:
    """Split each sum into n and the cosine, score it as cosine·n/(n + λ), and clear it."""
    for index in range(len(sums)):
        common = np.rint(sums[index] / TALLY)
        cosine = sums[index] - common * TALLY
        counts = (cosine > ROUNDING) & (common >= min_support)
        scores[index] = cosine * common / (common + shrinkage) if counts else 0.0
        sums[index] = 0.0
