"""The best dot products of one query at a time, reading the most promising vectors first.

    q·v ≲ |q| · |v| · min(1, cos φ + slack · spread · sin φ)

φ is the angle between q and the centroid of v's list. A list is read from its longest vector on, a
block at a time, always from the list whose next vector has the highest bound. The search ends when
no bound beats what it has found. So it reads more for a deeper list or under a filter, and with
infinite slack it is exact.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.bitmaps import Bitmap, has
from twinbeat.core.borrowing import borrowing
from twinbeat.core.kernels import inline_kernel, vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch
from twinbeat.core.row_arithmetic import dot
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.top_k import key_of, level_of, position_of, rows_of_keys, score_of
from twinbeat.models.vectors.index import Index
from twinbeat.models.vectors.table import Tables, product

BLOCK = 32
STRIDE = 32
"""The bound is looked at once for so many rows."""
ROUNDING = 1.001
"""Keeps a bound above a product that was rounded up."""


class Scope(NamedTuple):
    """Which items a search may find."""

    findable: Bitmap
    """A bitmap for each table."""
    allowed: Mask
    """Over the positions. If it is empty, it allows all."""


class Queue(NamedTuple):
    """The lists of all the tables, as a search goes through them."""

    bounds: Floats
    """For each list of the index, the bound on a vector of length 1."""
    cursors: Offsets
    """For each list of each table, its next row."""
    heap: Offsets
    """Their keys, inverted so that the highest bound is on top."""
    block: Offsets
    """Room for the rows that are read together."""


@vector_kernel
def search(
    tables: Tables,
    index: Index,
    scope: Scope,
    queries: Floats,
    depth: int,
    slack: float,
    reads: tuple[int, int],
) -> Rows:
    """Each query's `depth` best items, in no order. `reads` bounds how many vectors are read."""
    lists = len(tables[0].starts) - 1
    cursors, heap = np.empty(len(tables) * lists, np.int64), np.empty(len(tables) * lists, np.int64)
    queue = Queue(np.empty(lists, np.float32), cursors, heap, np.empty(BLOCK + STRIDE, np.int64))
    starts, keys = np.zeros(len(queries) + 1, np.int64), np.empty(len(queries) * depth, np.int64)
    for query in range(len(queries)):
        starts[query + 1] = first = starts[query]
        if 0 < _bound_lists(index, queries, query, slack, queue.bounds) < np.inf:
            best = keys[first : first + depth]
            starts[query + 1] += _read(tables, scope, queue, queries, query, reads, best)
    return rows_of_keys(starts, keys)


@borrowing
@vector_kernel
def _read(
    tables: Tables,
    scope: Scope,
    queue: Queue,
    queries: Floats,
    query: int,
    reads: tuple[int, int],
    best: Offsets,
) -> int:
    """Fill `best`, a heap with the worst on top, and return how many it holds."""
    bounds, cursors, heap, block = queue
    queued, found, read = _queue_lists(tables, queue), 0, 0
    floor = bar = np.float32(-np.inf)
    while queued and score_of(~heap[0]) > bar and read < reads[1]:
        source = position_of(~heap[0])
        number, own = divmod(source, len(bounds))
        items, codes, scales, lengths, starts, _ = tables[number]
        findable, bound = scope.findable[number], bounds[own]
        row, end, size = cursors[source], starts[own + 1], 0
        while row < end and size < BLOCK and lengths[row] * bound > bar:
            stop = min(row + STRIDE, end)
            size = _add_wanted(items, row, stop, findable, scope.allowed, block, size)
            row = stop
        for place in range(min(size, AHEAD)):
            prefetch(codes, block[place])
        for place in range(size):
            prefetch(codes, block[min(place + AHEAD, size - 1)])
            score = product(codes, scales, block[place], queries, query)
            if score > floor:
                found = _keep(best, found, key_of(level_of(score), items[block[place]]))
                floor = score_of(best[0]) if found == len(best) else floor
        read += size
        bar, cursors[source] = floor if read >= reads[0] else bar, row
        if row < end and lengths[row] * bound > bar:
            heap[0] = ~key_of(level_of(lengths[row] * bound), source)
        else:
            queued -= 1
            heap[0] = heap[queued]
        _sift_down(heap, queued, 0)
    return found


@vector_kernel
def _bound_lists(index: Index, queries: Floats, query: int, slack: float, bounds: Floats) -> float:
    """Fill in each list's bound for a vector of length 1, and return |q|.

    No bound is below 0, or the shorter vectors of its list would have the higher ones.
    """
    centroids, spreads = index.centroids, index.spreads
    squares = 0.0
    for axis in range(queries.shape[1]):
        squares += np.float64(queries[query, axis]) ** 2
    reach = np.sqrt(squares)
    bounds[:] = ROUNDING * reach
    for own in range(len(centroids) if slack < np.inf else 0):
        cosine = dot(centroids, own, queries, query) / reach
        hope = cosine + slack * spreads[own] * np.sqrt(max(1 - cosine * cosine, 0.0))
        bounds[own] *= min(max(hope, 0.0), 1.0)
    return float(reach)


@borrowing
@vector_kernel
def _queue_lists(tables: Tables, queue: Queue) -> int:
    """Make a heap of every table's lists that are not empty, and return their number."""
    (bounds, cursors, heap, _), queued = queue, 0
    for number in range(len(tables)):
        starts, lengths = tables[number].starts, tables[number].lengths
        for own in range(len(bounds) if len(lengths) else 0):
            source = number * len(bounds) + own
            cursors[source] = starts[own]
            if starts[own] < starts[own + 1]:
                heap[queued] = ~key_of(level_of(lengths[starts[own]] * bounds[own]), source)
                queued += 1
    _heapify(heap, queued)
    return queued


@borrowing
@inline_kernel
def _add_wanted(
    items: Positions,
    first: int,
    stop: int,
    findable: Bitmap,
    allowed: Mask,
    block: Offsets,
    size: int,
) -> int:
    """Append those of these rows that may be found to `block[:size]`, and return its new size."""
    passed = size
    for row in range(np.uint64(first), np.uint64(stop)):
        item = np.uint32(items[row])
        block[np.uint64(passed)] = row
        passed += allowed[item] if item < len(allowed) else not len(allowed)
    for place in range(np.uint64(size), np.uint64(passed)):
        block[np.uint64(size)] = block[place]
        size += has(findable, items[np.uint64(block[place])])
    return size


@borrowing
@inline_kernel
def _keep(best: Offsets, found: int, key: int) -> int:
    """Add a key, in the place of the worst once there is no room. Returns how many there are."""
    if found == len(best):
        best[0] = key
        _sift_down(best, found, 0)
        return found
    best[found] = key
    if found + 1 == len(best):
        _heapify(best, len(best))
    return found + 1


@inline_kernel
def _heapify(heap: Offsets, size: int) -> None:
    for place in range(size // 2 - 1, -1, -1):
        _sift_down(heap, size, place)


@inline_kernel
def _sift_down(heap: Offsets, size: int, place: int) -> None:
    """The least key goes on top."""
    key, child = heap[np.uint64(place)], 2 * place + 1
    while child < size:
        child += heap[np.uint64(min(child + 1, size - 1))] < heap[np.uint64(child)]
        if heap[np.uint64(child)] >= key:
            break
        heap[np.uint64(place)] = heap[np.uint64(child)]
        place, child = child, 2 * child + 1
    heap[np.uint64(place)] = key
