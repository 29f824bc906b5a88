"""All that answering needs besides the models: ids, titles, histories, inventory and filters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.ids import Id, IdMap, Texts
from twinbeat.core.rows import UNKNOWN, Floats, Positions
from twinbeat.data.eligibility import Availability
from twinbeat.data.histories import Histories
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.inventory import Inventory, by_popularity
from twinbeat.ranking.narrowing import Narrowing
from twinbeat.ranking.rules import Rules

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.data.dataset import Dataset

LEAST_SECONDS = 1.0
"""Between two looks at what is eligible, on a site where some ad is always expiring."""


@dataclass(frozen=True)
class Lookups:
    users: IdMap
    items: IdMap
    titles: Texts
    histories: Histories
    inventory: Inventory
    facets: Facets
    availability: Availability
    good_until: float
    """When an item next becomes eligible, or stops being so."""

    @staticmethod
    def of(
        data: Dataset,
        users: pl.Series,
        items: pl.Series,
        popularity: Floats,
        rules: Rules,
        now: float,
    ) -> Lookups:
        item_map = IdMap.of(items)
        titles = Texts.of(data.catalogue.column("title", data.n_items))
        availability = Availability.of(data, rules).changed(rules.blocked(item_map), blocked=True)
        plain = Inventory.of(availability.at(now), item_map.by_text, popularity)
        inventory = rules.applied_to(plain, data, item_map)
        types = data.catalogue.column_types
        features = data.catalogue.features(data.n_items, [n for n in types if types[n] != "vector"])
        facets = replace(
            Facets.of(features, types, rules.category_column(types)), n_items=len(items)
        )
        known = IdMap.of(users), item_map, titles, data.histories, inventory, facets
        return Lookups(*known, availability, availability.next_change(now))

    def at(self, time: float) -> Lookups:
        """With the items that are eligible at this later time."""
        if time < self.good_until:
            return self
        inventory, eligible = self.inventory, self.availability.at(time)
        opened = np.any(eligible & ~inventory.eligible)
        order = (
            by_popularity(self.items.by_text, inventory.popularity) if opened else inventory.fillers
        )
        inventory = replace(inventory, eligible=eligible, fillers=order[eligible[order]])
        return replace(
            self,
            inventory=inventory,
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
