"""Which items may be listed, and when."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Doubles, Mask, Positions, grown
from twinbeat.core.schema import Section
from twinbeat.data.clock import SECONDS_A_DAY

if TYPE_CHECKING:
    from twinbeat.data.catalogue import Catalogue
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


class Sightings(NamedTuple):
    """Of some events."""

    items: Positions
    times: Doubles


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
        blank = Availability.blank(data.n_items, data.catalogue, rules)
        return blank.described_by(data.catalogue).seen_in([Sightings(data.log.item, data.log.time)])

    @staticmethod
    def blank(size: int, catalogue: Catalogue, rules: EligibilityRules) -> Availability:
        """Of items that have neither a description nor an event."""
        return replace(
            Availability.fixed(np.zeros(size, np.bool_)),
            described=np.zeros(size, np.bool_),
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
        if size == len(self.seen):
            return self
        arrays: dict[str, Any] = {n: grown(getattr(self, n), size, _BLANK[n]) for n in _BLANK}
        return replace(self, **arrays)

    def changed(self, items: Positions, **entries: Any) -> Availability:
        if not len(items):
            return self
        arrays = {name: getattr(self, name).copy() for name in entries}
        for name, array in arrays.items():
            array[items] = entries[name]
        return replace(self, **arrays)

    def described_by(self, catalogue: Catalogue) -> Availability:
        current = catalogue.current
        return self.changed(
            current["item"].to_numpy(),
            described=True,
            listed=current["listed"].to_numpy(),
            created=current["created"].to_numpy(),
            expires=current["expires"].fill_null(np.inf).to_numpy(),
        )

    def seen_in(self, sightings: Iterable[Sightings]) -> Availability:
        aging = self.max_age < np.inf
        seen, first_event = self.seen.copy(), self.first_event.copy() if aging else self.first_event
        for items, times in sightings:
            seen[items] = True
            if aging:
                np.fmin.at(first_event, items, times)
        return replace(self, seen=seen, first_event=first_event)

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
