"""Choosing the best few of many positive scores.

A score and its position are packed into one integer key, so that a single comparison prefers the
higher score and then the lower position. No two keys are equal, so the choice does not depend on
the order in which they come. The loops avoid branching on keys, which no processor can predict.
"""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Positions, Rows

LOW_HALF = 0xFFFF_FFFF


@kernel
def select(positions: Positions, scores: Floats, count: int, keys: Offsets) -> int:
    """Put the `count` best positive scores at the front of `keys`; return how many there are.

    `keys` needs room for every score. Once twice `count` have gathered they are cut back, and the
    worst that stays is a floor which most later scores fail at once.
    """
    bits = scores.view(np.int32)  # Positive floats sort as their bits do.
    floor, size = LOW_HALF, 0
    for index in range(len(bits)):
        key = (np.int64(bits[index]) << 32) | (LOW_HALF - positions[index])
        keys[np.uint64(size)] = key
        size += key > floor
        if size > 2 * count:
            floor, size = cut(keys, size, count), count
    if size > count:
        cut(keys, size, count)
    return min(size, count)


@kernel
def cut(keys: Offsets, size: int, count: int) -> int:
    """Quickselect: move the `count` largest of `keys[:size]` to the front; return the next one."""
    low, high = 0, size - 1
    while low < high:
        middle = (low + high) >> 1
        first, second, third = keys[low], keys[middle], keys[high]
        pivot = max(min(first, second), min(max(first, second), third))
        keys[low if pivot == first else middle if pivot == second else high] = third
        edge = low
        for index in range(low, high):
            key = keys[np.uint64(index)]
            keys[np.uint64(index)] = keys[np.uint64(edge)]
            keys[np.uint64(edge)] = key
            edge += key > pivot
        keys[high] = keys[edge]
        keys[edge] = pivot
        if edge <= count:
            low = edge + 1
        if edge >= count:
            high = edge - 1
    return int(keys[count])


@kernel
def position_of(key: int) -> int:
    return LOW_HALF - (key & LOW_HALF)


@kernel
def entries_of(table: Rows, row: int) -> range:
    """The entries of a row; none if the table does not know it."""
    if 0 <= row < len(table.starts) - 1:
        return range(np.uint64(table.starts[row]), np.uint64(table.starts[row + 1]))
    return range(np.uint64(0), np.uint64(0))


@kernel
def length_of(table: Rows, row: int) -> int:
    return int(table.starts[row + 1] - table.starts[row]) if 0 <= row < len(table.starts) - 1 else 0


@kernel
def rows_of_keys(starts: Offsets, keys: Offsets) -> Rows:
    """The positions and scores that `keys[:starts[-1]]` stand for."""
    positions = np.empty(starts[-1], np.int32)
    bits = np.empty(starts[-1], np.int32)
    for index in range(len(positions)):
        positions[index] = position_of(keys[index])
        bits[index] = keys[index] >> 32
    return Rows(starts, positions, bits.view(np.float32))


@kernel
def best_of_rows(rows: Rows, count: int) -> Rows:
    """The `count` best positive entries of each row, in no order."""
    starts = np.zeros(len(rows.starts), np.int64)
    keys = np.empty(len(rows.columns), np.int64)
    for row in range(len(starts) - 1):
        span = slice(rows.starts[row], rows.starts[row + 1])
        size = select(rows.columns[span], rows.values[span], count, keys[starts[row] :])
        starts[row + 1] = starts[row] + size
    return rows_of_keys(starts, keys)
