"""The candidates of several models together."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Positions, Rows
from twinbeat.data.query import Query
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
    return Rows(*_take_turns(Rows.stack(lists), len(query), size, len(inventory.eligible)))


@kernel
def _take_turns(
    stacked: Rows, height: int, longest: int, n_items: int
) -> tuple[Offsets, Positions, Floats]:
    """Every member's first item, then every second, and so on, without repeats."""
    starts = np.zeros(height + 1, np.int64)
    items = np.empty(len(stacked.columns), np.int32)
    credits = np.empty(len(stacked.columns), np.float32)
    taken = np.zeros(n_items, np.bool_)
    size = 0
    for row in range(height):
        for place in range(longest):
            for source in range(row, len(stacked.starts) - 1, height):
                entry = stacked.starts[source] + place
                if entry < stacked.starts[source + 1] and not taken[stacked.columns[entry]]:
                    items[size], credits[size] = stacked.columns[entry], source // height
                    taken[items[size]] = True
                    size += 1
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
