"""The best eligible entries of scored rows, in order, with ties broken by id."""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.top_k import admit, key_of, level_of, position_of, score_of
from twinbeat.ranking.inventory import Inventory


def best_of(scored: Rows, excluded: Rows, inventory: Inventory, size: int) -> tuple[Rows, Mask]:
    """Also says of each row whether it is full and ends above the lowest score offered."""
    *best, settled = _keep_best(scored, excluded, inventory.eligible, inventory.text_rank, size)
    return Rows(*best), settled  # type: ignore[arg-type]


@kernel
def _keep_best(
    scored: Rows, excluded: Rows, eligible: Mask, text_rank: Positions, size: int
) -> tuple[Offsets, Positions, Floats, Mask]:
    """Keys hold an item's text rank as their position, since that is what breaks ties."""
    height = len(scored.starts) - 1
    starts = np.zeros(height + 1, np.int64)
    items = np.empty(min(height * size, len(scored.columns)), np.int32)
    scores = np.empty(len(items), np.float32)
    settled = np.zeros(height, np.bool_)
    barred = np.zeros(len(eligible), np.bool_)
    keys = np.empty(len(scored.columns), np.int64)
    ranks, levels = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
    item_of_rank = np.empty(len(text_rank), np.int32)
    floor = key_of(level_of(-np.inf), 0)
    for row in range(height):
        mark(barred, excluded, row, True)
        count, lowest = 0, np.inf
        for entry in range(scored.starts[row], scored.starts[row + 1]):
            item, score = scored.columns[entry], scored.values[entry]
            if np.isfinite(score):
                lowest = min(lowest, score)
                if 0 <= item < len(eligible) and eligible[item] and not barred[item]:
                    # Adding zero turns -0 into 0, so that the two tie.
                    ranks[count], levels[count] = text_rank[item], level_of(score + 0)
                    item_of_rank[text_rank[item]] = item
                    count += 1
        mark(barred, excluded, row, False)
        count, _ = admit(ranks, levels[:count], size, keys, 0, floor, late_ties=True)
        keys[:count].sort()
        starts[row + 1] = starts[row] + count
        for place in range(starts[row], starts[row + 1]):
            key = keys[starts[row + 1] - 1 - place]
            items[place], scores[place] = item_of_rank[position_of(key)], score_of(key)
        full = starts[row + 1] - starts[row] == size
        settled[row] = full and scores[starts[row + 1] - 1] > lowest
    return starts, items[: starts[height]], scores[: starts[height]], settled


@kernel
def mark(flags: Mask, rows: Rows, row: int, flag: bool) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if 0 <= rows.columns[entry] < len(flags):
            flags[rows.columns[entry]] = flag
