"""Exact search for a batch of queries, by matrix products.

q·v ≤ |q|·|v|, so a query skips a tile in which no vector is long enough to beat what it has found.
"""

from collections.abc import Iterator

import numpy as np

from twinbeat.core.bitmaps import has_each
from twinbeat.core.kernels import kernel, spans
from twinbeat.core.rows import Floats, Offsets, Positions, Rows, look_up
from twinbeat.core.top_k import GLANCE, admit, key_of, level_of, rows_of_keys, score_of
from twinbeat.models.vectors.search import ROUNDING, Scope
from twinbeat.models.vectors.table import Table, Tables, lengths_of

TILE = 2048
QUERIES_AT_ONCE = 512


def scan(tables: Tables, scope: Scope, queries: Floats, depth: int) -> Rows:
    """Each query's `depth` best items, in no order."""
    batches = spans(len(queries), QUERIES_AT_ONCE)
    return Rows.stack([_scan(tables, scope, queries[batch], depth) for batch in batches])


def _scan(tables: Tables, scope: Scope, queries: Floats, depth: int) -> Rows:
    keys = np.empty((len(queries), 2 * depth + GLANCE), np.int64)
    sizes, floors = np.zeros(len(queries), np.int64), np.full(len(queries), -np.inf, np.float32)
    reach = ROUNDING * lengths_of(queries)
    asking = (reach > 0) & np.isfinite(reach)
    for table, rows in _tiles(tables, scope):
        active = np.flatnonzero(asking & (reach * table.lengths[rows].max() > floors))
        if len(active):
            scores = queries[active] @ table.vectors_at(rows).T
            _admit(scores, table.items[rows], active, depth, keys, sizes, floors)
    return rows_of_keys(
        np.append(0, sizes.cumsum()), keys[np.arange(keys.shape[1]) < sizes[:, None]]
    )


def _tiles(tables: Tables, scope: Scope) -> Iterator[tuple[Table, Offsets | slice]]:
    """The rows that may be found. A slice spares the copy."""
    for table, findable in zip(tables, scope.findable, strict=True):
        items = table.items[: table.starts[-1]]
        wanted = has_each(findable, items)
        if len(scope.allowed):
            wanted &= look_up(scope.allowed, items, False)
        rows = np.flatnonzero(wanted)
        for tile in spans(len(rows), TILE):
            yield table, tile if len(rows) == len(items) else rows[tile]


@kernel
def _admit(
    scores: Floats,
    items: Positions,
    queries: Offsets,
    depth: int,
    keys: Offsets,
    sizes: Offsets,
    floors: Floats,
) -> None:
    """Keep each query's `depth` best keys so far. Its floor is the best score that was cut."""
    levels = np.empty(len(items), np.int32)
    for line, query in enumerate(queries):
        for index in range(len(levels)):
            levels[index] = level_of(scores[line, index])
        own, floor = keys[query], key_of(level_of(floors[query]), 0)
        size, floor = admit(items, levels, depth, own, sizes[query], floor, late_ties=False)
        sizes[query], floors[query] = size, score_of(floor)
