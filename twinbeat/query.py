"""The two questions a model is asked, always in batches."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinbeat.rows import Floats, Mask, Positions, Rows, look_up


@dataclass(frozen=True)
class Histories:
    """What some users took: one entry for each item, oldest first.

    `users` is UNKNOWN for a visitor. Positions may be newer than the model that is asked.
    `cells.values` are in model units: 1 for clicks, the newest rating, or log1p of the summed
    counts. `ages` are days before the newest event in the data, and 0 without times.
    """

    users: Positions
    cells: Rows
    ages: Floats
    consumed: Mask

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: NDArray[Any]) -> "Histories":
        """A row out of range is a visitor with no history."""
        lengths, entries = self.cells.locate(rows)
        cells = Rows.of_lengths(lengths, self.cells.columns[entries], self.cells.values[entries])
        users = look_up(self.users, rows, -1)
        return Histories(users, cells, self.ages[entries], self.consumed[entries])

    @property
    def askers(self) -> Positions:
        return self.users

    @property
    def excluded(self) -> Rows:
        """What each list must not hold."""
        return self.cells.where(self.consumed)


@dataclass(frozen=True)
class Anchors:
    """Items whose neighbours are wanted. Positions may be newer than the model that is asked."""

    items: Positions

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: NDArray[Any]) -> "Anchors":
        return Anchors(self.items[rows])

    @property
    def askers(self) -> Positions:
        return self.items

    @property
    def cells(self) -> Rows:
        """Each item as a history of its own."""
        size = len(self.items)
        return Rows(np.arange(size + 1), self.items, np.ones(size, np.float32))

    @property
    def excluded(self) -> Rows:
        return self.cells


Query: TypeAlias = Histories | Anchors
