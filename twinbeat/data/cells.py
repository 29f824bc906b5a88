"""From events to cells: one entry for each item of each visitor."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.grouping import collapse_repeats, group
from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Positions
from twinbeat.data.events import Events
from twinbeat.data.kinds import Kind


class Cells(NamedTuple):
    starts: Offsets
    newest: Offsets
    """The last event of each cell."""
    values: Floats
    """In model units: see `Histories`."""
    consumed: Mask
    weights: Doubles | float
    """Of each cell's strongest event."""


def cells_of(events: Events, rows: Positions, shape: tuple[int, int], kind: Kind) -> Cells:
    """`rows` says whose each event is. One with a negative row is left out."""
    by_row = *group(rows, shape[0]), events.item

    def greatest(numbers: NDArray[Any]) -> Doubles | float:
        if (numbers == 1).all():
            return 1.0
        return collapse_repeats(*by_row, numbers.astype(np.float64), shape[1], False)[2]

    weights = greatest(events.weight)
    counted = events.value * events.weight if kind == "counts" else events.value
    starts, newest, totals = collapse_repeats(*by_row, counted, shape[1], True)
    match kind:
        case "clicks":
            values = weights * np.ones(len(newest), np.float32)
        case "ratings":
            values = events.value[newest]
        case "counts":
            values = np.log1p(totals)
    consumed = np.ones(len(newest), np.bool_) & (greatest(events.consumed) > 0)
    return Cells(starts, newest, values.astype(np.float32), consumed, weights)
