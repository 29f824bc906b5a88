"""All that answering needs besides the models: ids, titles, histories, the shelf and filters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.errors import SettingsError
from twinbeat.ids import Id, IdMap, Texts
from twinbeat.query import Histories
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.options import Condition, condition
from twinbeat.ranking.rules import Rules
from twinbeat.ranking.shelf import Shelf
from twinbeat.rows import UNKNOWN, Arrays, Floats, Mask, Positions, Rows

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.dataset import Dataset

REMEMBERED_FILTERS = 128


@dataclass(frozen=True)
class Directory:
    users: IdMap
    items: IdMap
    titles: Texts
    histories: Histories
    shelf: Shelf
    facets: Facets

    @staticmethod
    def of(
        data: Dataset,
        users: pl.Series,
        items: pl.Series,
        eligible: Mask,
        popularity: Floats,
        rules: Rules,
    ) -> Directory:
        item_map = IdMap.of(items)
        titles = Texts.of(data.catalogue.column("title", data.n_items))
        shelf = rules.applied_to(Shelf.of(eligible, item_map.by_text, popularity), data, item_map)
        types = data.catalogue.column_types
        features = data.catalogue.features(data.n_items, [n for n in types if types[n] != "vector"])
        facets = replace(
            Facets.of(features, types, rules.category_column(types)), n_items=len(items)
        )
        return Directory(IdMap.of(users), item_map, titles, data.histories, shelf, facets)

    @staticmethod
    def unpack(arrays: Arrays) -> Directory:
        cells = Rows.unpack(arrays, "history")
        users = np.arange(cells.height, dtype=np.int32)
        return Directory(
            users=IdMap.unpack(arrays, "users"),
            items=IdMap.unpack(arrays, "items"),
            titles=Texts.unpack(arrays, "titles"),
            histories=Histories(users, cells, arrays["history_ages"], arrays["history_consumed"]),
            shelf=Shelf.unpack(arrays),
            facets=Facets.unpack(arrays, len(arrays["eligible"])),
        )

    def pack(self) -> Arrays:
        return {
            **self.users.pack("users"),
            **self.items.pack("items"),
            **self.titles.pack("titles"),
            **self.histories.cells.pack("history"),
            "history_ages": self.histories.ages,
            "history_consumed": self.histories.consumed,
            **self.shelf.pack(),
            **self.facets.arrays,
        }

    def history_of(self, user: Id | None) -> Histories:
        return self.histories.of_one(UNKNOWN if user is None else self.users.find(user))

    def positions_of(self, items: Sequence[Id]) -> Positions:
        """Distinct, each where it is last named. Unknown ids are left out."""
        last_first = dict.fromkeys(map(self.items.find, reversed(items)))
        return np.array([item for item in reversed(last_first) if item != UNKNOWN], np.int32)

    def shelf_for(
        self, where: tuple[Condition, ...], category: int = UNKNOWN, liked: tuple[Id, ...] = ()
    ) -> Shelf:
        """The items that meet the conditions, are in `category`, and are in one of the `liked`."""
        narrowed = where or liked or category != UNKNOWN
        return self._remembered(where, category, liked) if narrowed else self.shelf

    @cached_property
    def _remembered(self) -> Callable[..., Shelf]:
        return lru_cache(REMEMBERED_FILTERS)(partial(_narrow, self.shelf, self.facets))


def _narrow(
    shelf: Shelf, facets: Facets, where: tuple[Condition, ...], category: int, liked: tuple[Id, ...]
) -> Shelf:
    allowed = facets.matching(where)
    if category != UNKNOWN:
        allowed &= shelf.categories == category
    if liked:
        if facets.category is None:
            raise SettingsError("`liked` needs a category column. Name one in `lists.category`.")
        allowed &= facets.matching(condition(facets.category, "=", name) for name in liked)
    # A request that names its categories wants a full list of them.
    named = category != UNKNOWN or any(test.column == facets.category for test in where)
    return replace(shelf.only(allowed), cap=0 if named else shelf.cap)
