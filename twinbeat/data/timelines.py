"""Every event of some visitors, in order, with its type and time."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Positions, Rows
from twinbeat.data.events import Events


class Timelines(NamedTuple):
    """A row for each visitor, oldest first. Repeats and rejections are in it too."""

    items: Rows
    """Values are the weights of the events' types: at most 1, and negative for a rejection."""
    times: Doubles
    """Seconds since 1970, or NaN."""
    types: NDArray[np.uint32]
    """See `type_code`."""
    values: Doubles
    """In the data's own units; 1 where the source has no values."""

    @staticmethod
    def of(log: Events, rows_of: Callable[[Events], Positions], height: int) -> "Timelines":
        """`rows_of` says whose each event is. One whose row is out of range is left out."""
        from twinbeat.core.grouping import group  # Queries do without.

        rows = rows_of(log)
        starts, order = group(np.where(rows < height, rows, np.int32(-1)), height)
        items = Rows(starts, log.item[order], log.weight[order])
        return Timelines(items, log.time[order], log.type[order], log.value[order])

    @staticmethod
    def plain(items: Rows) -> "Timelines":
        """One event for each entry, with no time, type or value."""
        ones = np.ones(len(items.columns))
        return Timelines(
            items.with_values(ones), ones * np.nan, np.zeros(len(ones), np.uint32), ones
        )

    def take(self, rows: NDArray[Any]) -> "Timelines":
        lengths, entries = self.items.locate(rows)
        items = Rows.of_lengths(lengths, self.items.columns[entries], self.items.values[entries])
        return Timelines(items, self.times[entries], self.types[entries], self.values[entries])

    def followed_by(self, later: "Timelines") -> "Timelines":
        order = np.argsort(np.append(self.items.owners, later.items.owners), kind="stable")
        return Timelines(
            self.items.beside(later.items),
            np.append(self.times, later.times)[order],
            np.append(self.types, later.types)[order],
            np.append(self.values, later.values)[order],
        )
