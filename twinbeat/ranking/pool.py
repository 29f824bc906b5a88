"""The candidates of several models together."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.data.query import Query
from twinbeat.ranking.best import FLAGS
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.shortlist import shortlist

if TYPE_CHECKING:
    from twinbeat.models.base import Scorer

OTHERS_SHARE = 0.4


def pool(
    members: list[Scorer], query: Query, excluded: Rows, inventory: Inventory, size: int
) -> Rows:
    """`size` from the first member and fewer from each other one. Values number the members.

    An item is credited to the member that placed it highest.
    """
    if not members:
        return Rows.repeating(np.empty(0), np.empty(0), len(query))
    sizes = [size, *[int(OTHERS_SHARE * size)] * (len(members) - 1)]
    lists = [
        shortlist(a, query, excluded, inventory, n) for a, n in zip(members, sizes, strict=True)
    ]
    starts = np.array([own.starts for own in lists])
    items = np.concatenate([own.columns for own in lists])
    return Rows(*_take_turns(starts, items, FLAGS.zeros(len(inventory.eligible))))


@kernel
def _take_turns(
    member_starts: Offsets, proposed: Positions, taken: Mask
) -> tuple[Offsets, Positions, Floats]:
    """Every member's first item, then every second, and so on, without repeats.

    `member_starts` has the `starts` of each member's rows, and `proposed` their items end to end.
    """
    members, height = member_starts.shape[0], member_starts.shape[1] - 1
    starts = np.zeros(height + 1, np.int64)
    items, credits = np.empty(len(proposed), np.int32), np.empty(len(proposed), np.float32)
    size = 0
    for row in range(height):
        longest = 0
        for member in range(members):
            longest = max(longest, member_starts[member, row + 1] - member_starts[member, row])
        for place in range(longest):
            first = 0
            for member in range(members):
                entry = member_starts[member, row] + place
                if entry < member_starts[member, row + 1]:
                    item = np.uint32(proposed[np.uint64(first + entry)])
                    items[np.uint64(size)], credits[np.uint64(size)] = item, member
                    size += not taken[item]
                    taken[item] = True
                first += member_starts[member, height]
        starts[row + 1] = size
        for entry in range(starts[row], size):
            taken[items[entry]] = False
    return starts, items[:size], credits[:size]


@kernel
def values_at(table: Rows, wanted: Rows) -> Floats:
    """For each wanted entry, the value of that column in the same row of `table`, or 0."""
    values = np.zeros(len(wanted.columns), np.float32)
    for row in range(len(wanted.starts) - 1):
        for entry in range(wanted.starts[row], wanted.starts[row + 1]):
            for other in range(table.starts[row], table.starts[row + 1]):
                if table.columns[other] == wanted.columns[entry]:
                    values[entry] = table.values[other]
                    break
    return values
