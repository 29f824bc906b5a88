"""A table of links in three bytes each.

    value = scale · code · |code|, the largest code of a row being ±127

Squaring leaves finer steps for a row's many weak links. Its columns rise, so each is stored as the
gap from the one before. A code of 0 is no link, but a leap of gap · 2¹⁶ columns.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.borrowing import borrowing
from twinbeat.core.kernels import even_spans, in_threads, inline_kernel, kernel
from twinbeat.core.rows import Floats, Offsets, Positions, Rows, starts_of

LARGEST_CODE = 127
GAP_BITS = 16
COLUMN_BITS = 32
LINKS_A_SHARD = 1 << 18

Gaps = NDArray[np.uint16]
Codes = NDArray[np.int8]


class PackedLinks(NamedTuple):
    starts: Offsets = np.zeros(1, np.int64)
    gaps: Gaps = np.zeros(0, np.uint16)
    codes: Codes = np.zeros(0, np.int8)
    scales: Floats = np.zeros(0, np.float32)
    links: int = 0

    @staticmethod
    def of(links: Rows) -> "PackedLinks":
        """A link too weak for a code of 1 is dropped."""

        def pack(rows: slice) -> tuple[Offsets, Gaps, Codes, Floats]:
            starts = links.starts[rows.start : rows.stop + 1]
            keys, scales = _keys(starts, links.columns, links.values)
            keys.sort()
            return *_gaps(starts - starts[0], keys), scales

        shards = in_threads(pack, even_spans(links.starts, LINKS_A_SHARD))
        lengths, gaps, codes, scales = map(np.concatenate, zip(*shards, strict=True))
        return PackedLinks(starts_of(lengths), gaps, codes, scales, int(np.count_nonzero(codes)))


@borrowing
@inline_kernel
def unpack_row(table: PackedLinks, row: int, columns: Positions, values: Floats, size: int) -> int:
    """Append a row's links to the first `size` columns and values, and return their new number."""
    starts, gaps, codes, scales, _ = table
    if not 0 <= row < len(scales):
        return size
    column, scale = np.int64(0), scales[row]
    for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
        code = np.int64(codes[entry])
        if code:
            column += np.int64(gaps[entry])
            columns[np.uint64(size)] = column
            values[np.uint64(size)] = scale * np.float32(code * abs(code))
            size += 1
        else:
            column += np.int64(gaps[entry]) << GAP_BITS
    return size


@kernel
def _keys(starts: Offsets, columns: Positions, values: Floats) -> tuple[Offsets, Floats]:
    """Each link's row, column and code in one number; and the scales, in which a NaN shows."""
    keys, scales = np.empty(starts[-1] - starts[0], np.int64), np.empty(len(starts) - 1, np.float32)
    filled = 0  # Empty rows are not numbered, since a shard may have any number of them.
    for row in range(len(scales)):
        links = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        largest = np.float32(0)
        for link in links:
            largest = np.maximum(largest, abs(values[link]))
        scales[row] = largest / LARGEST_CODE**2
        for link in links:
            root = np.sqrt(abs(values[link]) / scales[row]) if 0 < scales[row] < np.inf else 0
            code = np.int64(np.copysign(min(root + 0.5, LARGEST_CODE), values[link]))
            place = filled << COLUMN_BITS | np.int64(columns[link])
            keys[np.int64(link) - starts[0]] = place << 8 | code & 0xFF
        filled += len(links) > 0
    return keys, scales


@kernel
def _gaps(starts: Offsets, keys: Offsets) -> tuple[Offsets, Gaps, Codes]:
    """From rows of sorted keys: their lengths with the leaps, and the gaps and codes."""
    lengths, size = np.empty(len(starts) - 1, np.int64), 0
    gaps, codes = np.empty(2 * len(keys), np.uint16), np.empty(2 * len(keys), np.int8)
    for row in range(len(lengths)):
        first, column = size, 0
        for key in keys[starts[row] : starts[row + 1]]:
            if key & 0xFF:
                gap = (key >> 8) % (1 << COLUMN_BITS) - column
                column += gap
                if gap >> GAP_BITS:
                    gaps[size], codes[size] = gap >> GAP_BITS, 0
                    size += 1
                gaps[size], codes[size] = np.uint16(gap), np.int8(key)
                size += 1
        lengths[row] = size - first
    return lengths, gaps[:size].copy(), codes[:size].copy()
