"""Linear-time grouping of events into rows."""

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Offsets, Positions, Rows


@kernel
def group(keys: Positions, height: int) -> tuple[Offsets, Offsets]:
    """A stable counting sort: where each key starts, and the order. Negative keys are left out."""
    starts = np.zeros(height + 1, np.int64)
    for key in keys:
        if key >= 0:
            starts[key + 1] += 1
    for key in range(height):
        starts[key + 1] += starts[key]
    cursors = starts.copy()
    order = np.empty(starts[height], np.int64)
    for index, key in enumerate(keys):
        if key >= 0:
            order[cursors[key]] = index
            cursors[key] += 1
    return starts, order


def transpose(rows: Rows, width: int) -> Rows:
    starts, order = group(rows.columns, width)
    return Rows(starts, rows.owners[order], rows.values[order])


@kernel
def collapse_repeats(
    starts: Offsets, order: Offsets, items: Positions, values: Doubles, n_items: int, add: bool
) -> tuple[Offsets, Offsets, Doubles]:
    """One entry for each item of each group, placed where the item last occurs.

    Returns the new starts, the index of each entry's last event, and the sum of its values or,
    without `add`, the greatest of them and 0.
    """
    last_place = np.empty(n_items, np.int64)
    running = np.zeros(n_items, np.float64)
    new_starts = np.zeros(len(starts), np.int64)
    newest = np.empty(len(order), np.int64)
    totals = np.empty(len(order), np.float64)
    size = 0
    for row in range(len(starts) - 1):
        for place in range(starts[row], starts[row + 1]):
            item = items[order[place]]
            last_place[item] = place
            value = values[order[place]]
            running[item] = running[item] + value if add else max(running[item], value)
        for place in range(starts[row], starts[row + 1]):
            item = items[order[place]]
            if last_place[item] == place:
                newest[size] = order[place]
                totals[size] = running[item]
                running[item] = 0.0
                size += 1
        new_starts[row + 1] = size
    return new_starts, newest[:size], totals[:size]
