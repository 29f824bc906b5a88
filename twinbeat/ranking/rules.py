"""The `[lists]` table of `twinbeat.toml`, and the inventory that it makes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.errors import SettingsError
from twinbeat.core.ids import IdMap
from twinbeat.core.rows import UNKNOWN, Mask, Positions
from twinbeat.data.eligibility import EligibilityRules
from twinbeat.ranking.inventory import Inventory

if TYPE_CHECKING:
    import polars as pl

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
            inventory,
            categories=_categories(data, self.category_column(data.catalogue.column_types)),
            new=_new_arrivals(data, self.new_days),
            cap=self.max_per_category or 0,
            new_share=self.new_share,
            repeats=self.repeats,
        )
        return (
            ruled.only(~np.isin(np.arange(data.n_items), self.blocked(items)))
            if self.block
            else ruled
        )

    def blocked(self, items: IdMap) -> Positions:
        return np.array([at for at in map(items.find, self.block) if at != UNKNOWN], np.int32)


def category_names(cells: pl.Series) -> pl.Series:
    """Of several tags, the first counts."""
    return cells.list.first() if cells.dtype.is_nested() else cells


def _categories(data: Dataset, column: str | None) -> Positions:
    if column is None:
        return np.full(data.n_items, UNKNOWN, np.int32)
    cells = data.catalogue.attributes[column].gather(data.catalogue.rows(data.n_items))
    return category_names(cells).rank("dense").fill_null(0).to_numpy().astype(np.int32) - 1


def _new_arrivals(data: Dataset, days: float) -> Mask:
    """The items with no event that is untimed, or more than `days` older than the newest."""
    old = data.events.item[np.isnan(data.events.time) | (data.ages > days)]
    return np.asarray(np.bincount(old, minlength=data.n_items) == 0)
