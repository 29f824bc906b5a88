"""A model's best eligible items, in order."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.rows import Rows, look_up
from twinbeat.data.query import Query
from twinbeat.models.asking import passes_over, proposals_of, scores_of
from twinbeat.ranking.best import best_of
from twinbeat.ranking.inventory import Inventory

if TYPE_CHECKING:
    from twinbeat.models.base import Scorer

NARROW_SHARE = 0.05
NARROW_SIZE = 10_000
WIDE_SHARE = 0.5
SPARE = 48
"""At least so many more are asked for, since the best are often what the user has taken."""
DEEPER = 4


def shortlist(model: Scorer, query: Query, excluded: Rows, inventory: Inventory, size: int) -> Rows:
    """The `size` best items for each row that are eligible and not excluded, best first."""
    if inventory.size <= min(NARROW_SHARE * len(inventory.eligible), NARROW_SIZE):
        everything = Rows.repeating(inventory.items, inventory.items, len(query))
        scored = everything.with_values(scores_of(model, query, everything))
        return best_of(scored, excluded, inventory, size)[0]
    # An index that can pass items over already does so for all but a request's own filter.
    able = passes_over(model)
    reach = len(inventory.fillers if able else inventory.eligible)
    filtered = able and inventory.size < WIDE_SHARE * reach
    depth = int((size + max(size // 2, SPARE)) * (1 if filtered else reach / inventory.size))
    return _deepen(model, query, excluded, inventory, size, depth, filtered)


def _deepen(
    model: Scorer,
    query: Query,
    excluded: Rows,
    inventory: Inventory,
    size: int,
    depth: int,
    filtered: bool,
) -> Rows:
    """Ask again, deeper, for the rows in which filtering or a tie may hide a better item.

    Where hardly any item was eligible, the model is told which are.
    """
    proposed = proposals_of(model, query, depth, inventory.eligible if filtered else None)
    best, settled = best_of(proposed, excluded, inventory, size)
    if len(proposed.columns) < depth or np.count_nonzero(settled) == len(settled):
        return best
    unsettled = (proposed.lengths >= depth) & ~settled
    if not unsettled.any():
        return best
    usable = proposed.where(look_up(inventory.eligible, proposed.columns, False)).lengths
    far = filtered | (DEEPER * usable < size)
    for filtering in (False, True):
        if len(rows := np.flatnonzero(unsettled & (far == filtering))):
            own = query.take(rows), excluded.take(rows)
            best = best.replacing(
                rows, _deepen(model, *own, inventory, size, DEEPER * depth, filtering)
            )
    return best
