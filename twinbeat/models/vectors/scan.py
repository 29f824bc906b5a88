"""Exact search, the longest vectors first.

q·v ≤ |q|·|v|, so a query leaves the scan once no vector is long enough to beat what it has found.
"""

from dataclasses import dataclass, field

import numpy as np

from twinbeat.core.kernels import kernel, spans, vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch
from twinbeat.core.rows import Floats, Mask, Offsets
from twinbeat.core.top_k import GLANCE, admit, key_of, level_of, position_of, score_of

TILE = 4096
ROWS_KEPT = 8 * TILE
"""The longest vectors are read by every scan, so they are kept side by side."""
QUERIES_AT_ONCE = 512
FEW_QUERIES = 8
"""For no more than these, copying vectors side by side costs more than it saves."""


@dataclass(frozen=True)
class Scanner:
    vectors: Floats
    rows: Offsets
    """Those that may be found, longest first."""
    lengths: Floats
    """Theirs, rounded up."""
    _tiles: dict[int, Floats] = field(default_factory=dict)

    @staticmethod
    def of(vectors: Floats, live: Mask) -> "Scanner":
        # Lengths of 16 bits sort in linear time, and leave vectors of one length in their order.
        lengths = 1.001 * np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        coarse = (lengths.view(np.int32) >> 16) + 1
        rows = np.argsort(-coarse.astype(np.int16), kind="stable")
        everything = Scanner(vectors, rows, (coarse[rows] << 16).view(np.float32))
        return everything.among(live & np.isfinite(lengths))

    def among(self, allowed: Mask) -> "Scanner":
        kept = allowed[self.rows]
        return Scanner(self.vectors, self.rows[kept], self.lengths[kept])

    def search(self, queries: Floats, depth: int) -> Offsets:
        """The `depth` best rows for each query, in no order, padded with -1."""
        batches = spans(len(queries), QUERIES_AT_ONCE)
        return np.vstack([self._search(queries[batch], depth) for batch in batches])

    def _search(self, queries: Floats, depth: int) -> Offsets:
        keys = np.empty((len(queries), 2 * depth + GLANCE), np.int64)
        sizes, floors = np.zeros(len(queries), np.int64), np.full(len(queries), -np.inf, np.float32)
        active, reach = np.arange(len(queries)), np.linalg.norm(queries, axis=1)
        for tile in spans(len(self.rows), TILE):
            active = active[reach[active] * self.lengths[tile.start] > floors[active]]
            if not len(active):
                break
            scores = self._scores(queries[active], tile)
            _admit(scores, self.rows[tile], active, depth, keys, sizes, floors)
        return _rows_of(keys, sizes, depth)

    def _scores(self, queries: Floats, tile: slice) -> Floats:
        vectors = self._tiles.get(tile.start)
        if vectors is None:
            if len(queries) <= FEW_QUERIES:
                return _products(queries, self.vectors, self.rows[tile])
            vectors = self.vectors.take(self.rows[tile], axis=0)
            if tile.start < ROWS_KEPT:
                self._tiles[tile.start] = vectors
        return queries @ vectors.T


@vector_kernel
def _products(queries: Floats, vectors: Floats, rows: Offsets) -> Floats:
    """queries @ vectors[rows].T"""
    scores, width = np.empty((len(queries), len(rows)), np.float32), vectors.shape[1]
    for place, row in enumerate(rows):
        prefetch(vectors, rows[min(place + AHEAD, len(rows) - 1)])
        for query in range(len(queries)):
            total = np.float32(0)
            for axis in range(width):
                total += queries[query, axis] * vectors[row, axis]
            scores[query, place] = total
    return scores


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
    levels = np.empty(len(rows), np.int32)
    for line, query in enumerate(queries):
        for index in range(len(levels)):
            levels[index] = level_of(scores[line, index])
        own, floor = keys[query], key_of(level_of(floors[query]), 0)
        size, floor = admit(rows, levels, depth, own, sizes[query], floor, late_ties=False)
        sizes[query], floors[query] = size, score_of(floor)


@kernel
def _rows_of(keys: Offsets, sizes: Offsets, depth: int) -> Offsets:
    rows = np.full((len(keys), depth), -1, np.int64)
    for query, size in enumerate(sizes):
        for place in range(size):
            rows[query, place] = position_of(keys[query, place])
    return rows
