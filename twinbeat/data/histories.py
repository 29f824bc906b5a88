"""What users did, in order."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import UNKNOWN, Floats, Mask, Positions, Rows, is_among, look_up
from twinbeat.data.timelines import Timelines


@dataclass(frozen=True)
class Histories:
    """What some users did, oldest first: all their `events`, and in `cells` each item once.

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

    read_events: Callable[[], Timelines] | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def empty(height: int) -> "Histories":
        """Of visitors who have done nothing."""
        cells = Rows.repeating(np.empty(0), np.empty(0), height)
        return Histories(np.full(height, UNKNOWN, np.int32), cells, cells.values, np.empty(0, bool))

    @cached_property
    def events(self) -> Timelines:
        """What `cells` sums up. They are read only if a model asks for them."""
        return self.read_events() if self.read_events else Timelines.plain(self.cells)

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: NDArray[Any]) -> "Histories":
        """A row out of range is a visitor with no history."""
        lengths, entries = self.cells.locate(rows)
        cells = Rows.of_lengths(lengths, self.cells.columns[entries], self.cells.values[entries])
        return self._of_rows(rows, look_up(self.users, rows, UNKNOWN), cells, entries)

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
        return self._of_rows(np.array([row]), user, cells, span)

    def _of_rows(
        self, rows: NDArray[Any], users: Positions, cells: Rows, entries: NDArray[Any] | slice
    ) -> "Histories":
        return Histories(
            users,
            cells,
            self.ages[entries],
            self.consumed[entries],
            self.barred and self.barred.take(rows),
            self.neutral,
            self.ordered,
            lambda: self.events.take(rows),
        )

    @cached_property
    def liked(self) -> "Histories":
        """Without the dislikes, for models that take every entry to speak for its item."""
        if self.neutral == -np.inf or (kept := self.cells.values >= np.float32(self.neutral)).all():
            return self
        cells = self.cells.where(kept)
        return replace(self, cells=cells, ages=self.ages[kept], consumed=self.consumed[kept])

    def followed_by(self, viewed: Rows) -> "Histories":
        """With each row's distinct items just taken. One that was taken before keeps its value."""
        earlier, items = self.cells, viewed
        if self.barred:
            rejected = self.barred.where(self.barred.values < 0)
            items = items.where(~is_among(items.pairs, rejected.pairs))
        _, again, places = np.intersect1d(earlier.pairs, items.pairs, True, return_indices=True)
        values, kept = items.values.copy(), np.ones(len(earlier.columns), np.bool_)
        values[places], kept[again] = earlier.values[again], False
        order = np.argsort(np.append(earlier.owners[kept], items.owners), kind="stable")

        def joined(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
            return np.append(old[kept], new)[order]

        starts = earlier.where(kept).starts + items.starts
        return replace(
            self,
            cells=Rows(
                starts, joined(earlier.columns, items.columns), joined(earlier.values, values)
            ),
            ages=joined(self.ages, np.zeros_like(values)),
            consumed=joined(self.consumed, np.ones(len(values), np.bool_)),
            read_events=lambda: self.events.followed_by(Timelines.plain(viewed)),
        )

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
