"""Some items' vectors, each stored once, in the order in which a search reads them.

    vector = scale · codes

Under an index the codes are bytes, the largest being ±127. Without one they are the vector itself.
"""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.bitmaps import RowMap, has_each, rows_of
from twinbeat.core.borrowing import borrowing
from twinbeat.core.kernels import inline_kernel, vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch, prefetch_entry
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.models.vectors.index import Index

Codes: TypeAlias = NDArray[np.int8] | Floats
LARGEST_CODE = 127


class Table(NamedTuple):
    items: Positions
    codes: Codes
    scales: Floats
    lengths: Floats
    starts: Offsets
    """Of the lists, each longest first. After the last come the vectors that are zero or broken."""
    row_map: RowMap

    @staticmethod
    def of(items: Positions, vectors: Floats, rows: Offsets, index: Index) -> "Table":
        """The n-th of these distinct items has `vectors[rows[n]]`."""
        lengths = lengths_of(vectors)[rows]
        usable = (lengths > 0) & np.isfinite(lengths)
        lists = np.where(usable, index.lists_of(vectors, rows), index.lists)
        order, starts = _arranged(lists, lengths, index.lists)
        items, rows = items[order].astype(np.int32), rows[order]
        exact = not index.size
        codes, scales = (vectors[rows], np.ones(len(rows), "f")) if exact else _bytes(vectors, rows)
        return Table(items, codes, scales, lengths[order], starts, RowMap.of(items))

    def under(self, newer: "Table") -> "Table":
        """Both in one, where an item in both has its `newer` vector. They share an index."""
        if not len(newer.items) or not len(self.items):
            return self if len(self.items) else newer
        kept = np.append(~newer.holds(self.items), np.ones(len(newer.items), np.bool_))
        lengths, rows = np.append(self.lengths, newer.lengths), np.flatnonzero(kept)
        lists = np.append(self._lists, newer._lists)
        order, starts = _arranged(lists[rows], lengths[rows], len(self.starts) - 1)
        rows = rows[order]
        codes = self.codes.take(rows, axis=0, mode="clip")
        codes[rows >= len(self.items)] = newer.codes[
            rows[rows >= len(self.items)] - len(self.items)
        ]
        items, scales = np.append(self.items, newer.items), np.append(self.scales, newer.scales)
        return Table(
            items[rows], codes, scales[rows], lengths[rows], starts, RowMap.of(items[rows])
        )

    def emptied(self) -> "Table":
        none = np.zeros(0, np.int32)
        codes, floats = self.codes[:0].copy(), np.zeros(0, np.float32)
        return Table(none, codes, floats, floats, np.zeros_like(self.starts), RowMap.of(none))

    def holds(self, items: Positions) -> Mask:
        return has_each(self.row_map.held, np.ascontiguousarray(items, np.int32))

    def vectors_at(self, rows: Offsets | slice) -> Floats:
        codes = self.codes[rows]
        return codes if codes.dtype == np.float32 else codes * self.scales[rows, None]  # type: ignore[return-value]

    @property
    def _lists(self) -> Offsets:
        return np.repeat(np.arange(len(self.starts)), np.diff(self.starts, append=len(self.items)))


Tables: TypeAlias = tuple[Table, ...]
"""Under one index. Where several hold an item, the last one counts."""


def _arranged(lists: NDArray[np.integer], lengths: Floats, size: int) -> tuple[Offsets, Offsets]:
    """The order of the rows, and where each list then starts."""
    # Lengths are not negative, so they sort as their bits do.
    shortness = np.iinfo(np.uint32).max - lengths.view(np.uint32)
    order = np.argsort((lists.astype(np.int64) << 32) + shortness, kind="stable")
    return order, np.searchsorted(lists[order], np.arange(size + 1))


@vector_kernel
def lengths_of(vectors: Floats) -> Floats:
    """|v|, summed in double precision, since the squares of large numbers overflow single."""
    lengths = np.empty(len(vectors), np.float32)
    for row in range(len(vectors)):
        total = 0.0
        for axis in range(vectors.shape[1]):
            total += np.float64(vectors[row, axis]) ** 2
        lengths[row] = np.sqrt(total)
    return lengths


@vector_kernel
def _bytes(vectors: Floats, rows: Offsets) -> tuple[NDArray[np.int8], Floats]:
    """scale = max |v| / 127 and codes = round(v / scale), for each v of `vectors[rows]`."""
    codes, scales = (
        np.zeros((len(rows), vectors.shape[1]), np.int8),
        np.empty(len(rows), np.float32),
    )
    bits = vectors.view(np.int32)  # Their maximum runs in SIMD lanes, and keeps a NaN.
    for place, row in enumerate(rows):
        prefetch(vectors, rows[min(place + AHEAD, len(rows) - 1)])
        most = np.int32(0)
        for axis in range(vectors.shape[1]):
            most = max(most, np.int32(bits[row, axis] & 0x7FFFFFFF))
        largest = np.int32(most).view(np.float32)
        scales[place] = largest / LARGEST_CODE
        if 0 < largest < np.inf:
            factor = LARGEST_CODE / np.float64(largest)
            for axis in range(vectors.shape[1]):
                codes[place, axis] = np.int32(np.rint(vectors[row, axis] * factor))
    return codes, scales


@vector_kernel
def vectors_in(tables: Tables, items: Positions) -> Floats:
    """A row for each item, of zeros if it has no vector."""
    vectors = np.zeros((len(items), tables[0].codes.shape[1]), np.float32)
    for table in tables:
        rows, codes, scales = rows_of(table.row_map, items), table.codes, table.scales
        for place, row in enumerate(rows):
            _prefetch_row(codes, scales, rows[min(place + AHEAD, len(rows) - 1)])
            if row >= 0:
                scale = scales[row]
                for axis in range(codes.shape[1]):
                    vectors[place, axis] = scale * np.float32(codes[np.uint64(row), axis])
    return vectors


@vector_kernel
def dots_in(tables: Tables, queries: Floats, candidates: Rows) -> Floats:
    """query · vector for each candidate, or NaN if either is zero or missing.

    One pair at a time, so that a score does not depend on its batch and equal vectors tie.
    """
    scores = np.full(len(candidates.columns), np.nan, np.float32)
    for table in tables:
        if not len(table.items):
            continue
        rows, codes, scales = rows_of(table.row_map, candidates.columns), table.codes, table.scales
        listed = table.starts[-1]
        for query in range(len(queries)):
            if not queries[query].any():
                continue
            for entry in range(candidates.starts[query], candidates.starts[query + 1]):
                _prefetch_row(codes, scales, rows[min(entry + AHEAD, len(rows) - 1)])
                row = rows[entry]
                if row >= 0:
                    score = product(codes, scales, row, queries, query)
                    scores[entry] = score if row < listed else np.nan
    return scores


@inline_kernel
def product(codes: Codes, scales: Floats, row: int, queries: Floats, query: int) -> np.float32:
    """scales[row] · codes[row] · queries[query]"""
    total = np.float32(0)
    for axis in range(codes.shape[1]):
        total += np.float32(codes[np.uint64(row), axis]) * queries[np.uint64(query), axis]
    return np.float32(total * scales[np.uint64(row)])


@borrowing
@inline_kernel
def _prefetch_row(codes: Codes, scales: Floats, row: int) -> None:
    if row >= 0:
        prefetch(codes, row)
        prefetch_entry(scales, row)
