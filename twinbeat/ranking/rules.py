"""The `[lists]` table of `twinbeat.toml`, and the inventory that it makes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.errors import SettingsError
from twinbeat.core.ids import IdMap, Ids
from twinbeat.core.rows import UNKNOWN, Doubles, Mask, Positions
from twinbeat.data.clock import Clock
from twinbeat.data.eligibility import EligibilityRules, Sightings
from twinbeat.ranking.inventory import Inventory

if TYPE_CHECKING:
    from twinbeat.data.catalogue import Catalogue
    from twinbeat.data.dataset import Dataset


class Rules(EligibilityRules):
    block: list[str | int] = Field([], max_length=100_000)
    category: str | None = None
    max_per_category: int | None = Field(None, ge=1, le=10_000)
    new_share: float = Field(0, ge=0, le=1)
    new_days: float = Field(7, ge=0)
    repeats: bool = False

    def category_column(self, column_types: Mapping[str, str]) -> str | None:
        """The chosen column, else one named like "category" or "genre", else the only candidate."""
        able = [name for name, type_ in column_types.items() if type_ in ("category", "tags")]
        named = (name for name in able if re.search("categor|genre", name, re.IGNORECASE))
        column = self.category or next(named, able[0] if len(able) == 1 else None)
        if column not in able and (self.category or self.max_per_category):
            raise SettingsError(
                "`lists.category` must name a category or tags column of the catalogue; "
                f"those are: {', '.join(able) or 'none'}."
            )
        return column

    def applied_to(self, inventory: Inventory, data: Dataset, items: IdMap) -> Inventory:
        ruled = replace(
            self.in_force(inventory),
            categories=categories_of(
                data.catalogue, data.n_items, self.category_column(data.catalogue.column_types)
            )[0],
            new=self.new_arrivals(first_taken(data), data.standards.clock),
        )
        return (
            ruled.only(~np.isin(np.arange(data.n_items), self.blocked(items)))
            if self.block
            else ruled
        )

    def in_force(self, inventory: Inventory) -> Inventory:
        cap = self.max_per_category or 0
        return replace(inventory, cap=cap, new_share=self.new_share, repeats=self.repeats)

    def new_arrivals(self, firsts: Doubles, clock: Clock) -> Mask:
        """The items with no event that is untimed, or more than `new_days` before the newest."""
        return np.asarray((firsts > -np.inf) & (clock.ages_of(firsts) <= self.new_days))

    def blocked(self, items: IdMap | Ids) -> Positions:
        return np.array([at for at in map(items.find, self.block) if at != UNKNOWN], np.int32)


def categories_of(
    catalogue: Catalogue, n_items: int, column: str | None, known: Ids | None = None
) -> tuple[Positions, Ids]:
    """Each item's category or first tag, and their names, which go on from those `known`."""
    names = catalogue.versions["title"].clear(len(catalogue.current))
    if column is not None and column in catalogue.attributes:
        cells = catalogue.attributes[column].gather(catalogue.current["row"])
        names = cells.list.first() if cells.dtype.is_nested() else cells
    distinct = names.drop_nulls().unique().sort()
    ids = (
        Ids.of(distinct)
        if known is None
        else known.extended(distinct.filter(known.find_all(distinct) < 0))
    )
    categories = np.full(n_items, UNKNOWN, np.int32)
    # Edits may bring more names than there are items, and kernels count by item.
    categories[catalogue.current["item"].to_numpy()] = np.minimum(ids.find_all(names), n_items - 1)
    return categories, ids


def first_taken(data: Dataset) -> Doubles:
    return earliest(np.full(data.n_items, np.inf), [Sightings(data.events.item, data.events.time)])


def earliest(times: Doubles, sightings: Iterable[Sightings]) -> Doubles:
    """Lowers each item's time to that of its first event: minus infinity for an untimed one."""
    for items, own in sightings:
        np.minimum.at(times, items, np.where(np.isnan(own), -np.inf, own))
    return times
