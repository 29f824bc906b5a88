"""The best eligible entries of scored rows, in order, with ties broken by id."""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.scratch import Scratch
from twinbeat.core.top_k import admit, key_of, level_of, score_of
from twinbeat.ranking.inventory import Inventory

MOST_COUNTED = 256
"""Up to so many keys are put in order by counting the higher ones, in SIMD lanes."""
FLAGS = Scratch(np.bool_)


def best_of(scored: Rows, excluded: Rows, inventory: Inventory, size: int) -> tuple[Rows, Mask]:
    """Also says of each row whether it is full and ends above the lowest score offered."""
    eligible = inventory.eligible
    starts, items, scores, settled = _keep_best(
        scored, excluded, eligible, inventory.text_rank, size, FLAGS.zeros(len(eligible))
    )
    return Rows(starts, items, scores), settled


@kernel
def _keep_best(
    scored: Rows, excluded: Rows, eligible: Mask, text_rank: Positions, size: int, barred: Mask
) -> tuple[Offsets, Positions, Floats, Mask]:
    """Keys hold an item's text rank as their position, since that is what breaks ties."""
    offered, columns, values = scored
    height, widest = len(offered) - 1, 1
    for row in range(height):
        widest = max(widest, offered[row + 1] - offered[row] + 1)
    starts, settled = np.zeros(height + 1, np.int64), np.zeros(height, np.bool_)
    items = np.empty(min(height * size, len(columns)), np.int32)
    scores = np.empty(len(items), np.float32)
    usable, levels = np.empty(widest, np.int32), np.empty(widest, np.int32)
    ranks, keys = np.empty(widest, np.int32), np.empty(widest, np.int64)
    places, bottom = np.empty(min(widest, size), np.int64), key_of(level_of(-np.inf), 0)
    for row in range(height):
        mark(barred, excluded, row, True)
        found, lowest = 0, np.inf
        for entry in range(np.uint64(offered[row]), np.uint64(offered[row + 1])):
            item, score = np.uint32(columns[entry]), values[entry]
            if np.isfinite(score):
                lowest = min(lowest, score)
                if item < len(eligible):
                    # Adding zero turns -0 into 0, so that the two tie.
                    usable[np.uint64(found)], levels[np.uint64(found)] = item, level_of(score + 0)
                    found += eligible[item] & (not barred[item])
        mark(barred, excluded, row, False)
        for place in range(found):
            ranks[place] = text_rank[np.uint32(usable[place])]
        floor, count = admit(ranks, levels[:found], size, keys, 0, bottom, late_ties=True)[1], 0
        for place in range(found):
            key = key_of(levels[place], ranks[place])
            keys[np.uint64(count)], usable[np.uint64(count)] = key, usable[place]
            count += key > floor
        _find_places(keys[:count], places)
        for place in range(count):
            entry = starts[row] + places[place]
            items[entry], scores[entry] = usable[place], score_of(keys[place])
        starts[row + 1] = starts[row] + count
        settled[row] = count == size and scores[starts[row + 1] - 1] > lowest
    return starts, items[: starts[height]], scores[: starts[height]], settled


@kernel
def _find_places(keys: Offsets, places: Offsets) -> None:
    """The place of each key, from the highest down. Equal keys get different places."""
    if len(keys) > MOST_COUNTED:
        for place, entry in enumerate(np.argsort(~keys)):
            places[entry] = place
        return
    for entry in range(len(keys)):
        places[entry] = 0
    for rival, key in enumerate(keys):
        for entry in range(len(keys)):
            places[entry] += (key > keys[entry]) | ((key == keys[entry]) & (rival < entry))


@kernel
def mark(flags: Mask, rows: Rows, row: int, flag: bool) -> None:
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        if 0 <= rows.columns[entry] < len(flags):
            flags[rows.columns[entry]] = flag
