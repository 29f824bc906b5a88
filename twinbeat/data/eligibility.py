"""Which items may be listed, and when."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Doubles, Mask, Positions, look_up
from twinbeat.core.schema import Section
from twinbeat.data.clock import SECONDS_A_DAY

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

_BLANK = {
    "described": False,
    "listed": False,
    "created": np.nan,
    "expires": np.inf,
    "seen": False,
    "first_event": np.inf,
    "blocked": False,
}


class EligibilityRules(Section):
    """The part of `[lists]` that says which items exist."""

    max_age_days: float | None = Field(None, gt=0)
    uncatalogued: bool = False


@dataclass(frozen=True)
class Availability:
    """An entry for each item. A release keeps it, so that posts and the time of day can apply."""

    described: Mask
    """The catalogue or a post has, or once had, a row for it."""
    listed: Mask
    created: Doubles
    expires: Doubles
    seen: Mask
    """It has an event, of any type."""
    first_event: Doubles
    blocked: Mask
    max_age: float = np.inf
    """In seconds, from `created` or else from the first event."""
    uncatalogued: bool = False
    """Whether an event is enough to make an item eligible."""

    @staticmethod
    def of(data: Dataset, rules: EligibilityRules) -> Availability:
        catalogue, size, log = data.catalogue, data.n_items, data.log
        first_event = np.full(size, np.inf)
        if rules.max_age_days:
            np.fmin.at(first_event, log.item, log.time)
        return Availability(
            described=catalogue.holds(size),
            listed=catalogue.column("listed", size).fill_null(False).to_numpy(),
            created=catalogue.column("created", size).to_numpy(),
            expires=catalogue.column("expires", size).fill_null(np.inf).to_numpy(),
            seen=np.bincount(log.item, minlength=size) > 0,
            first_event=first_event,
            blocked=np.zeros(size, np.bool_),
            max_age=(rules.max_age_days or np.inf) * SECONDS_A_DAY,
            uncatalogued=rules.uncatalogued or not catalogue.has_source,
        )

    @staticmethod
    def fixed(eligible: Mask) -> Availability:
        """These items, for ever."""
        blank: dict[str, Any] = {name: np.full(len(eligible), _BLANK[name]) for name in _BLANK}
        return replace(Availability(**blank), described=np.ones_like(eligible), listed=eligible)

    def grown(self, size: int) -> Availability:
        """With blank entries up to `size`."""
        items = np.arange(size)
        grown: dict[str, Any] = {n: look_up(getattr(self, n), items, _BLANK[n]) for n in _BLANK}
        return replace(self, **grown)

    def changed(self, items: Positions, **entries: Any) -> Availability:
        arrays = {name: getattr(self, name).copy() for name in entries}
        for name, array in arrays.items():
            array[items] = entries[name]
        return replace(self, **arrays)

    @cached_property
    def closing(self) -> Doubles:
        """When each item stops being eligible: minus infinity for one that is not on offer."""
        born = np.where(np.isnan(self.created), self.first_event, self.created)
        offered = self.listed | (self.uncatalogued & self.seen & ~self.described)
        ends = np.minimum(self.expires, born + self.max_age)
        return np.where(offered & ~self.blocked, ends, -np.inf)

    def is_changed_by_event(self, item: int, time: float) -> bool:
        """Whether such an event would put the item on offer, or make it older."""
        unseen = self.uncatalogued and not (self.seen[item] or self.described[item])
        undated = self.max_age < np.inf and np.isnan(self.created[item])
        return bool(unseen or (undated and time < self.first_event[item]))

    def at(self, time: float) -> Mask:
        return np.asarray((self.closing > time) & ~(self.created > time))

    def next_change(self, time: float) -> float:
        """When an item next becomes eligible, or stops being so."""
        remaining = self.closing > time
        openings = self.created[remaining & (self.created > time)]
        return float(min(self.closing[remaining].min(initial=np.inf), openings.min(initial=np.inf)))
