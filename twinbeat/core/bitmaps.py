"""Sets of positions, a bit for each, and maps from positions that cost little for an absent one."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.borrowing import borrowing
from twinbeat.core.kernels import inline_kernel, kernel
from twinbeat.core.rows import Mask, Positions

Bitmap: TypeAlias = NDArray[np.uint64]


class RowMap(NamedTuple):
    """The row of each of some positions."""

    held: Bitmap
    before: Positions
    """For each word of the bitmap, how many positions the earlier words hold."""
    rows: Positions
    """In the order of the positions."""

    @staticmethod
    def of(positions: Positions) -> "RowMap":
        """The n-th of these distinct positions has row n."""
        return _row_map(positions, int(positions.max(initial=-1)) // 64 + 1)

    @property
    def size(self) -> int:
        """One more than the highest position."""
        return 64 * (len(self.held) - 1) + int(self.held[-1]).bit_length() if len(self.held) else 0

    @property
    def mask(self) -> Mask:
        bits = np.unpackbits(self.held.view(np.uint8), count=self.size, bitorder="little")
        return bits.view(np.bool_)


def packed(mask: Mask) -> Bitmap:
    eights = np.packbits(mask, bitorder="little")
    return np.append(eights, np.zeros(-len(eights) % 8, np.uint8)).view(np.uint64)


def resized(bitmap: Bitmap, words: int) -> Bitmap:
    return np.append(bitmap[:words], np.zeros(max(words - len(bitmap), 0), np.uint64))


def count(bitmap: Bitmap) -> int:
    return int(np.bitwise_count(bitmap).sum())


@borrowing
@inline_kernel
def has(bitmap: Bitmap, position: int) -> bool:
    """The position may be negative, or past the end."""
    word = np.uint64(position >> 6)
    return bool(word < len(bitmap) and bitmap[word] >> np.uint64(position & 63) & np.uint64(1))


@kernel
def has_each(bitmap: Bitmap, positions: Positions) -> Mask:
    found = np.empty(len(positions), np.bool_)
    for index, position in enumerate(positions):
        found[index] = has(bitmap, position)
    return found


@kernel
def rows_of(row_map: RowMap, positions: Positions) -> Positions:
    """-1 for a position that has none."""
    held, before, rows = row_map
    found = np.empty(len(positions), np.int32)
    for index, position in enumerate(positions):
        found[index] = rows[_rank(held, before, position)] if has(held, position) else -1
    return found


@kernel
def _row_map(positions: Positions, words: int) -> RowMap:
    held, before = np.zeros(words, np.uint64), np.zeros(words, np.int32)
    for position in positions:
        held[position >> 6] |= np.uint64(1) << np.uint64(position & 63)
    for word in range(1, words):
        before[word] = before[word - 1] + _ones(held[word - 1])
    rows = np.empty(len(positions), np.int32)
    for row, position in enumerate(positions):
        rows[_rank(held, before, position)] = row
    return RowMap(held, before, rows)


@inline_kernel
def _rank(held: Bitmap, before: Positions, position: int) -> np.uint64:
    """How many positions of the set are lower."""
    word = np.uint64(position >> 6)
    lower = (np.uint64(1) << np.uint64(position & 63)) - np.uint64(1)
    return np.uint64(before[word] + _ones(held[word] & lower))


@inline_kernel
def _ones(word: np.uint64) -> int:
    """The compiler knows this loop, and makes one instruction of it where there is one."""
    ones = 0
    while word:
        word &= word - np.uint64(1)
        ones += 1
    return ones
