"""The best eligible entries of scored rows, in order, with ties broken by id."""

from typing import Any

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.ranking.inventory import Inventory


def best_of(scored: Rows, excluded: Rows, inventory: Inventory, size: int) -> tuple[Rows, Mask]:
    """Also says of each row whether it is full and ends above the lowest score offered."""
    *best, settled = _keep_best(scored, excluded, inventory.eligible, inventory.text_rank, size)
    return Rows(*best), settled  # type: ignore[arg-type]


@kernel
def _keep_best(
    scored: Rows, excluded: Rows, eligible: Mask, text_rank: Positions, size: int
) -> tuple[Offsets, Positions, Floats, Mask]:
    height = len(scored.starts) - 1
    starts = np.zeros(height + 1, np.int64)
    items = np.empty(min(height * size, len(scored.columns)), np.int32)
    scores = np.empty(len(items), np.float32)
    settled = np.zeros(height, np.bool_)
    barred = np.zeros(len(eligible), np.bool_)
    keys = np.empty(len(scored.columns), np.int64)
    heap = np.empty(len(scored.columns), np.int64)
    bits = scored.values.view(np.int32)
    for row in range(height):
        mark(barred, excluded, row, True)
        count, lowest = 0, np.inf
        for entry in range(scored.starts[row], scored.starts[row + 1]):
            item, score = scored.columns[entry], scored.values[entry]
            if np.isfinite(score):
                lowest = min(lowest, score)
                if 0 <= item < len(eligible) and eligible[item] and not barred[item]:
                    # The bits of a float order like an integer, once negatives are mirrored.
                    level = np.int64(bits[entry] & 0x7FFFFFFF) * (-1 if score < 0 else 1)
                    keys[count], heap[count] = (level << 32) - text_rank[item], entry
                    count += 1
        mark(barred, excluded, row, False)
        for node in range(count // 2 - 1, -1, -1):
            _sift_down(keys, heap, node, count)
        starts[row + 1] = starts[row] + min(count, size)
        for place in range(starts[row], starts[row + 1]):
            items[place], scores[place] = scored.columns[heap[0]], scored.values[heap[0]]
            count -= 1
            keys[0], heap[0] = keys[count], heap[count]
            _sift_down(keys, heap, np.int64(0), count)
        full = starts[row + 1] - starts[row] == size
        settled[row] = full and scores[starts[row + 1] - 1] > lowest
    return starts, items[: starts[height]], scores[: starts[height]], settled


@kernel
def mark(flags: Mask, rows: Rows, row: int, flag: bool) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if 0 <= rows.columns[entry] < len(flags):
            flags[rows.columns[entry]] = flag


@kernel
def _sift_down(keys: Offsets, payload: Offsets, node: Any, count: int) -> None:
    key, carried = keys[node], payload[node]
    while 2 * node + 1 < count:
        child = 2 * node + 1
        child += child + 1 < count and keys[child + 1] > keys[child]
        if keys[child] <= key:
            break
        keys[node], payload[node] = keys[child], payload[child]
        node = child
    keys[node], payload[node] = key, carried
