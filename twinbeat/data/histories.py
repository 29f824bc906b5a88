"""What users did, in order."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import UNKNOWN, Arrays, Floats, Mask, Positions, Rows, look_up


@dataclass(frozen=True)
class Histories:
    """What some users took: one entry for each item, oldest first.

    `users` is UNKNOWN for a visitor. Positions may be newer than the model that is asked.
    `cells.values` are in model units: for clicks the weight of the strongest event, else the newest
    rating, or log1p of the weighted sum of counts. `ages` are days before the newest event in the
    data, and 0 without times.
    """

    users: Positions
    cells: Rows
    ages: Floats
    consumed: Mask
    barred: Rows | None = None
    """Further items that a list must not hold. Those with a negative value were rejected."""
    neutral: float = -np.inf
    """A value below this is a dislike."""
    ordered: bool = True
    """False if the order of the entries means nothing."""

    @staticmethod
    def unpack(arrays: Arrays) -> "Histories":
        cells = Rows.unpack(arrays, "history")
        return Histories(
            np.arange(cells.height, dtype=np.int32),
            cells,
            arrays["history_ages"],
            arrays["history_consumed"],
            Rows.unpack(arrays, "barred") if "barred_starts" in arrays else None,
            arrays["history_neutral"].item(),
            arrays["history_ordered"].item(),
        )

    def pack(self) -> Arrays:
        """Of every user, by position."""
        names = "ages", "consumed", "neutral", "ordered"
        arrays = {f"history_{name}": np.asarray(getattr(self, name)) for name in names}
        return (
            arrays
            | self.cells.pack("history")
            | (self.barred.pack("barred") if self.barred else {})
        )

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: NDArray[Any]) -> "Histories":
        """A row out of range is a visitor with no history."""
        lengths, entries = self.cells.locate(rows)
        cells = Rows.of_lengths(lengths, self.cells.columns[entries], self.cells.values[entries])
        users = look_up(self.users, rows, -1)
        return self._with(users, cells, entries, self.barred and self.barred.take(rows))

    def narrowed(self, rows: NDArray[Any]) -> "tuple[Histories, Positions]":
        """Each of these rows once, and where each of `rows` is among those."""
        distinct, places = np.unique(rows, return_inverse=True)
        return self.take(distinct), places.astype(np.int32)

    def of_one(self, row: int) -> "Histories":
        """As `take` for one row, without copying."""
        known = 0 <= row < len(self)
        span = self.cells.span(row) if known else slice(0, 0)
        items = self.cells.columns[span]
        cells = Rows(np.array([0, len(items)]), items, self.cells.values[span])
        user = self.users[row : row + 1] if known else np.array([UNKNOWN], np.int32)
        return self._with(user, cells, span, self.barred and self.barred.take(np.array([row])))

    def _with(
        self, users: Positions, cells: Rows, entries: NDArray[Any] | slice, barred: Rows | None
    ) -> "Histories":
        ages, consumed = self.ages[entries], self.consumed[entries]
        return Histories(users, cells, ages, consumed, barred, self.neutral, self.ordered)

    @cached_property
    def liked(self) -> "Histories":
        """Without the dislikes, for models that take every entry to speak for its item."""
        if self.neutral == -np.inf or (kept := self.cells.values >= np.float32(self.neutral)).all():
            return self
        return self._with(self.users, self.cells.where(kept), kept, self.barred)

    def followed_by(self, items: Positions, value: float) -> "Histories":
        """One history, with these distinct items just taken. One taken before keeps its value."""
        earlier = self.cells
        if self.barred:
            items = items[~np.isin(items, self.barred.columns[self.barred.values < 0])]
        values = dict(zip(earlier.columns.tolist(), earlier.values.tolist(), strict=True))
        kept = ~np.isin(earlier.columns, items)
        cells = Rows.of_lengths(
            np.array([kept.sum() + len(items)]),
            np.append(earlier.columns[kept], items),
            np.append(earlier.values[kept], [values.get(item, value) for item in items.tolist()]),
        )
        ages = np.append(self.ages[kept], np.zeros(len(items), np.float32))
        consumed = np.append(self.consumed[kept], np.ones(len(items), np.bool_))
        return replace(self, cells=cells, ages=ages, consumed=consumed)

    @property
    def askers(self) -> Positions:
        return self.users

    @property
    def excluded(self) -> Rows:
        """What each list must not hold."""
        everything = np.count_nonzero(self.consumed) == len(self.consumed)
        consumed = self.cells if everything else self.cells.where(self.consumed)
        return (
            consumed.beside(self.barred) if self.barred and len(self.barred.columns) else consumed
        )

    def allowing_repeats(self) -> "Histories":
        """What was disliked or rejected is still excluded."""
        return replace(
            self, consumed=self.consumed & (self.cells.values < np.float32(self.neutral))
        )
