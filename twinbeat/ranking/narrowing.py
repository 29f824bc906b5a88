"""The part of the inventory that a request's filters leave."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial

from twinbeat.core.errors import SettingsError
from twinbeat.core.ids import Id
from twinbeat.core.rows import UNKNOWN
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.options import Filter, condition

REMEMBERED_FILTERS = 128


class Narrowing:
    def __init__(self, inventory: Inventory, facets: Facets) -> None:
        self._inventory = inventory
        self._remembered = lru_cache(REMEMBERED_FILTERS)(partial(_narrow, inventory, facets))

    def __call__(
        self, where: tuple[Filter, ...], category: int = UNKNOWN, liked: tuple[Id, ...] = ()
    ) -> Inventory:
        """The items that meet the conditions, are in `category`, and are in one of the `liked`."""
        narrowed = where or liked or category != UNKNOWN
        return self._remembered(where, category, liked) if narrowed else self._inventory


def _narrow(
    inventory: Inventory,
    facets: Facets,
    where: tuple[Filter, ...],
    category: int,
    liked: tuple[Id, ...],
) -> Inventory:
    allowed = facets.matching(where)
    if category != UNKNOWN:
        allowed &= inventory.categories == category
    if liked:
        if facets.category is None:
            raise SettingsError("`liked` needs a category column. Name one in `lists.category`.")
        allowed &= facets.matching(condition(facets.category, "=", name) for name in liked)
    # A request that names its categories wants a full list of them.
    named = category != UNKNOWN or any(test.column == facets.category for test in where)
    return replace(inventory.narrowed(allowed), cap=0 if named else inventory.cap)
