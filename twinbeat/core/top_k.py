"""Choosing the best few of many scores.

A score is turned into a level, an integer that sorts as it does, and packed with its position into
one key, so that a single comparison prefers the higher score and then the lower position. The loops
avoid branching on keys, which no processor can predict.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.borrowing import borrowing
from twinbeat.core.kernels import inline_kernel, kernel
from twinbeat.core.rows import Floats, Offsets, Positions, Rows

LOW_HALF = 0xFFFF_FFFF
GLANCE = 32
"""So many levels are compared with a floor together, in SIMD lanes."""


class Ragged(Protocol):
    @property
    def starts(self) -> Offsets: ...


@kernel
def select(positions: Positions, scores: Floats, count: int, keys: Offsets) -> int:
    """Put the `count` best positive scores at the front of `keys`; return how many there are.

    `keys` needs room for every score.
    """
    levels = scores.view(np.int32)  # Positive floats sort as their bits do.
    return admit(positions, levels, count, keys, 0, key_of(0, 0), late_ties=True)[0]


@inline_kernel
def admit(
    positions: Positions | Offsets,
    levels: NDArray[np.int32],
    count: int,
    keys: Offsets,
    size: int,
    floor: int,
    late_ties: bool,
) -> tuple[int, int]:
    """Of `keys[:size]` and the new keys above `floor`, keep the `count` best at the front.

    Returns their number and the new floor, with which a later call can go on. Once twice `count`
    have gathered they are cut back, and the best that goes is a floor which most later keys fail.
    With `late_ties` a lower position still gets in at the floor's level, so the choice does not
    depend on the order of arrival. `keys` needs room for 2 · count + GLANCE, or for every key.
    """
    end = np.uint64(len(levels))
    for first in range(np.uint64(0), end, np.uint64(GLANCE)):
        last = min(first + np.uint64(GLANCE), end)
        # Only a level above the bar can make a key above the floor.
        bar, above = np.int32((floor - LOW_HALF) >> 32), 0
        for index in range(first, last):
            above += levels[index] > bar
        for index in range(first, last if above else first):
            keys[np.uint64(size)] = key = key_of(levels[index], positions[index])
            size += key > floor
        if size > (2 * count if last < end else count):
            size, floor = count, _cut(keys, size, count) | (0 if late_ties else LOW_HALF)
    return size, floor


@kernel
def _cut(keys: Offsets, size: int, count: int) -> int:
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
def key_of(level: Any, position: Any) -> int:
    """Position 0 makes the highest key of a level, which as a floor shuts that level out."""
    return int((np.int64(level) << 32) | (LOW_HALF - position))


@kernel
def position_of(key: int) -> int:
    return LOW_HALF - (key & LOW_HALF)


@kernel
def score_of(key: int) -> np.float32:
    return np.int32(_mirror(key >> 32)).view(np.float32)


@kernel
def level_of(score: Any) -> Any:
    """An integer that sorts as the score does."""
    return _mirror(np.float32(score).view(np.int32))


@kernel
def _mirror(bits: Any) -> Any:
    """Reverses the order of the negative numbers, and undoes itself."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@borrowing
@kernel
def entries_of(table: Rows, row: int) -> range:
    """The entries of a row; none if the table does not know it."""
    if 0 <= row < len(table.starts) - 1:
        return range(np.uint64(table.starts[row]), np.uint64(table.starts[row + 1]))
    return range(np.uint64(0), np.uint64(0))


@borrowing
@kernel
def length_of(table: Ragged, row: int) -> int:
    return int(table.starts[row + 1] - table.starts[row]) if 0 <= row < len(table.starts) - 1 else 0


@kernel
def rows_of_keys(starts: Offsets, keys: Offsets) -> Rows:
    """The positions and scores that `keys[:starts[-1]]` stand for."""
    positions = np.empty(starts[-1], np.int32)
    scores = np.empty(starts[-1], np.float32)
    for index in range(len(positions)):
        positions[index], scores[index] = position_of(keys[index]), score_of(keys[index])
    return Rows(starts, positions, scores)


@kernel
def best_of_rows(rows: Rows, count: int) -> Rows:
    """The `count` best positive entries of each row, in no order."""
    starts = np.zeros(len(rows.starts), np.int64)
    keys = np.empty(len(rows.columns), np.int64)
    for row in range(len(starts) - 1):
        span = slice(rows.starts[row], rows.starts[row + 1])
        starts[row + 1] = first = starts[row]
        if span.stop > span.start:
            starts[row + 1] += select(rows.columns[span], rows.values[span], count, keys[first:])
    return rows_of_keys(starts, keys)
