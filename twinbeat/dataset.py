"""What a model learns from: events as arrays of positions, and the catalogue by position."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.grouping import collapse_repeats, group
from twinbeat.query import Histories
from twinbeat.rows import Doubles, Mask, Offsets, Positions, Rows
from twinbeat.schema import Kind

if TYPE_CHECKING:
    from twinbeat.catalogue import Catalogue

SECONDS_A_DAY = 86_400.0


@dataclass(frozen=True)
class Events:
    """Parallel arrays, oldest first; equal times keep the order in which they were stored."""

    user: Positions
    """UNKNOWN in an anonymous visit."""
    item: Positions
    time: Doubles
    """Seconds since 1970, or NaN. Untimed events come first."""
    value: Doubles
    """In the data's own units; 1 where the source has no values."""
    session: Positions
    """UNKNOWN where the source has no sessions."""
    consumed: Mask
    serial: Offsets
    """Grows with the order of storing, so it tells which events a model has not seen."""

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, which: NDArray[Any] | slice) -> Events:
        return Events(*(getattr(self, field.name)[which] for field in fields(self)))


@dataclass(frozen=True)
class Dataset:
    """A snapshot, or a part of one. Users and items may have a position but no event."""

    kind: Kind
    n_users: int
    n_items: int
    events: Events
    catalogue: Catalogue

    def keeping(self, which: NDArray[Any] | slice) -> Dataset:
        return replace(self, events=self.events[which])

    def until(self, time: float) -> Dataset:
        """What was known at `time`: no later event, and no later catalogue edit."""
        events = self.events[~(self.events.time > time)]
        return replace(self, events=events, catalogue=self.catalogue.as_of(time))

    @cached_property
    def newest_time(self) -> float | None:
        """The clock for everything that depends on recency."""
        times = self.events.time
        return float(times[-1]) if len(times) and np.isfinite(times[-1]) else None

    @cached_property
    def last_serial(self) -> int:
        return int(self.events.serial.max(initial=-1))

    @cached_property
    def ages(self) -> Doubles:
        """Days from each event to the newest; 0 for an untimed event."""
        if self.newest_time is None:
            return np.zeros(len(self.events))
        return np.nan_to_num((self.newest_time - self.events.time) / SECONDS_A_DAY, copy=False)

    @cached_property
    def histories(self) -> Histories:
        """Every user's history, by position."""
        events = self.events
        by_user = group(events.user, self.n_users)
        starts, newest, totals = collapse_repeats(*by_user, events.item, events.value, self.n_items)
        match self.kind:
            case "clicks":
                values = np.ones(len(newest))
            case "ratings":
                values = events.value[newest]
            case "counts":
                values = np.log1p(totals)
        if events.consumed.all():
            consumed = np.ones(len(newest), np.bool_)
        else:
            flags = events.consumed.astype(np.float64)
            consumed = collapse_repeats(*by_user, events.item, flags, self.n_items)[2] > 0
        return Histories(
            users=np.arange(self.n_users, dtype=np.int32),
            cells=Rows(starts, events.item[newest], values.astype(np.float32)),
            ages=self.ages[newest].astype(np.float32),
            consumed=consumed,
        )

    @property
    def cells(self) -> Rows:
        """The user-by-item matrix, in model units. Anonymous visits are not in it."""
        return self.histories.cells

    @cached_property
    def visits_by_pause(self) -> dict[float, Rows]:
        """Where `visits_of` remembers its answers, since several models ask for the same."""
        return {}

    @cached_property
    def item_counts(self) -> Offsets:
        return np.bincount(self.events.item, minlength=self.n_items)
