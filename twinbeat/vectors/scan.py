"""Exact search, the longest vectors first.

q·v ≤ |q|·|v|, so a query leaves the scan once no vector is long enough to beat what it has found.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from twinbeat.kernels import kernel, spans
from twinbeat.neighbours.selection import LOW_HALF, cut, position_of
from twinbeat.rows import Floats, Offsets

TILE = 4096
QUERIES_AT_ONCE = 512
GLANCE = 32
"""So many scores are compared with a floor together, in SIMD lanes."""
ROUNDING = 1.0001


@dataclass(frozen=True)
class Scanner:
    vectors: Floats
    rows: Offsets
    """Those that may be found."""
    _tiles: dict[int, Floats] = field(default_factory=dict)

    def search(self, queries: Floats, depth: int) -> Offsets:
        """The `depth` best rows for each query, in no order, padded with -1."""
        batches = spans(len(queries), QUERIES_AT_ONCE)
        return np.vstack([self._search(queries[batch], depth) for batch in batches])

    def _search(self, queries: Floats, depth: int) -> Offsets:
        rows, lengths = self._longest_first
        keys = np.empty((len(queries), 2 * depth + GLANCE), np.int64)
        sizes, floors = np.zeros(len(queries), np.int64), np.full(len(queries), -np.inf, np.float32)
        active, reach = np.arange(len(queries)), ROUNDING * np.linalg.norm(queries, axis=1)
        for tile in spans(len(rows), TILE):
            active = active[reach[active] * lengths[tile.start] > floors[active]]
            if not len(active):
                break
            if tile.start not in self._tiles:  # Most scans never reach the short vectors.
                self._tiles[tile.start] = self.vectors[rows[tile]]
            scores = queries[active] @ self._tiles[tile.start].T
            _admit(scores, rows[tile], active, depth, keys, sizes, floors)
        return _rows_of(keys, sizes, depth)

    @cached_property
    def _longest_first(self) -> tuple[Offsets, Floats]:
        lengths = np.sqrt(np.einsum("ij,ij->i", self.vectors, self.vectors))[self.rows]
        order = np.argsort(-lengths)
        return self.rows[order], lengths[order]


@kernel
def _admit(
    scores: Floats,
    rows: Offsets,
    queries: Offsets,
    depth: int,
    keys: Offsets,
    sizes: Offsets,
    floors: Floats,
) -> None:
    """Keep each query's `depth` best keys so far. Its floor is the best score that was cut."""
    bits, floor_bits = scores.view(np.int32), floors.view(np.int32)
    for line, query in enumerate(queries):
        own, size, floor = keys[query], sizes[query], _level(floor_bits[query])
        for first in range(0, len(rows), GLANCE):
            glanced = bits[line, first : first + GLANCE]
            above = 0
            for index in range(len(glanced)):
                above += _level(glanced[index]) > floor
            for index in range(len(glanced) if above else 0):
                level = _level(glanced[index])
                own[np.uint64(size)] = (np.int64(level) << 32) | (LOW_HALF - rows[first + index])
                size += level > floor
            if size > (2 * depth if first + GLANCE < len(rows) else depth):
                floor, size = np.int32(cut(own, size, depth) >> 32), depth
        sizes[query], floor_bits[query] = size, _level(floor)


@kernel
def _level(bits: Any) -> Any:
    """The bits of a float as an integer that sorts like it, or the reverse."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@kernel
def _rows_of(keys: Offsets, sizes: Offsets, depth: int) -> Offsets:
    rows = np.full((len(keys), depth), -1, np.int64)
    for query, size in enumerate(sizes):
        for place in range(size):
            rows[query, place] = position_of(keys[query, place])
    return rows
