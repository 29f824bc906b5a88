"""All that answering needs besides the models: ids, titles, histories, inventory and filters.

A refresh and a server bring items up to date with the same code, `with_items`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.ids import Id, Ids
from twinbeat.core.rows import UNKNOWN, Floats, Mask, Positions, grown
from twinbeat.data.eligibility import Availability, Sightings
from twinbeat.data.histories import Histories
from twinbeat.data.stored_histories import StoredHistories
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.narrowing import Narrowing
from twinbeat.ranking.rules import Rules, categories_of

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.data.catalogue import Catalogue

LEAST_SECONDS = 1.0
"""Between two looks at what is eligible, on a site where some ad is always expiring."""


class ItemChanges(NamedTuple):
    ids: pl.Series
    """Of the items that take the next positions."""
    catalogue: Catalogue
    """With only the new versions."""
    sightings: Iterable[Sightings]
    withdrawn: Positions = np.zeros(0, np.int32)
    """They keep their description."""


@dataclass(frozen=True)
class Lookups:
    users: Ids
    items: Ids
    category_ids: Ids
    """Positions here are the numbers in `Inventory.categories`."""
    histories: StoredHistories
    inventory: Inventory
    facets: Facets
    availability: Availability
    good_until: float
    """When an item next becomes eligible, or stops being so."""

    @staticmethod
    def of(
        users: pl.Series, items: ItemChanges, histories: StoredHistories, rules: Rules, now: float
    ) -> Lookups:
        """A base, from all the items. It has no popularity until it is `ranked`."""
        ids, catalogue, size = Ids.of(items.ids), items.catalogue, len(items.ids)
        availability = Availability.blank(size, catalogue, rules).described_by(catalogue)
        availability = availability.seen_in(items.sightings).changed(
            rules.blocked(ids), blocked=True
        )
        facets = Facets.of(catalogue, size, rules.category_column(catalogue.column_types))
        categories, category_ids = categories_of(catalogue, size, facets.category)
        plain = Inventory.of(
            availability.at(now), ids.layers[0].by_text, np.zeros(size, np.float32)
        )
        inventory = rules.in_force(replace(plain, categories=categories))
        known = Ids.of(users), ids, category_ids, histories, inventory, facets
        return Lookups(*known, availability, availability.next_change(now))

    def with_items(self, changes: ItemChanges, blocked: Collection[str], now: float) -> Lookups:
        old, catalogue, items = self.inventory, changes.catalogue, self.items.extended(changes.ids)
        size, barred = len(items), np.flatnonzero([id in blocked for id in changes.ids])
        availability = (
            self.availability.grown(size)
            .described_by(catalogue)
            .seen_in(changes.sightings)
            .changed(changes.withdrawn, described=True, listed=False)
            .changed(len(self.items) + barred.astype(np.int32), blocked=True)
        )
        categories, ids = categories_of(catalogue, size, self.facets.category, self.category_ids)
        inventory = replace(
            old,
            eligible=grown(old.eligible, size, False),
            text_rank=self.items.text_ranks(old.text_rank, changes.ids),
            popularity=grown(old.popularity, size, 0),
            categories=np.where(
                catalogue.holds(size), categories, grown(old.categories, size, UNKNOWN)
            ),
            new=grown(old.new, size, True),
        )
        return replace(
            self,
            items=items,
            category_ids=ids,
            inventory=_with_eligible(inventory, availability.at(now)),
            facets=self.facets.with_versions(catalogue, size),
            availability=availability,
            good_until=availability.next_change(now),
        )

    def ranked(self, popularity: Floats, new: Mask) -> Lookups:
        inventory = replace(self.inventory, popularity=popularity, new=new)
        return replace(self, inventory=_with_eligible(inventory, inventory.eligible))

    def at(self, time: float) -> Lookups:
        """With the items that are eligible at this later time."""
        if time < self.good_until:
            return self
        return replace(
            self,
            inventory=_with_eligible(self.inventory, self.availability.at(time)),
            good_until=max(self.availability.next_change(time), time + LEAST_SECONDS),
        )

    def history_of(self, user: Id | None) -> Histories:
        return self.histories.of_one(UNKNOWN if user is None else self.users.find(user))

    def positions_of(self, items: Sequence[Id]) -> Positions:
        """Distinct, each where it is last named. Unknown ids are left out."""
        last_first = dict.fromkeys(map(self.items.find, reversed(items)))
        return np.array([item for item in reversed(last_first) if item != UNKNOWN], np.int32)

    @cached_property
    def inventory_for(self) -> Narrowing:
        return Narrowing(self.inventory, self.facets)


def _with_eligible(inventory: Inventory, eligible: Mask) -> Inventory:
    """The fillers are sorted from their earlier order, which is quick where that mostly holds."""
    opened = np.flatnonzero(eligible & ~inventory.eligible).astype(np.int32)
    items = np.append(inventory.fillers[eligible[inventory.fillers]], opened)
    bits = (0 - inventory.popularity[items]).view(np.int32)
    levels = (bits ^ ((bits >> 31) & 0x7FFFFFFF)).astype(np.int64)  # They sort as the floats do.
    order = np.argsort((levels << 32) + inventory.text_rank[items], kind="stable")
    return replace(inventory, eligible=eligible, fillers=items[order])
