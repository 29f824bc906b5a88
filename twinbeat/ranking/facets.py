"""The catalogue of a release: each item's title and columns, as of its newest version."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.errors import SettingsError
from twinbeat.core.layers import Slots, pushed
from twinbeat.core.rows import UNKNOWN, Mask, grown
from twinbeat.ranking.catalogue_rows import NUMBERS, WORDS, CatalogueRows
from twinbeat.ranking.options import Filter

if TYPE_CHECKING:
    from twinbeat.data.catalogue import Catalogue


@dataclass(frozen=True)
class Facets:
    n_items: int
    columns: list[str]
    """Those that can be filtered on."""
    types: dict[str, str]
    """Empty for a release that was stored without them, which has no images either."""
    category: str | None
    """The column that caps, alternatives and liked categories go by."""
    layers: list[CatalogueRows]
    """The first has a row for each position that it knows."""

    @staticmethod
    def of(catalogue: Catalogue, n_items: int, category: str | None) -> Facets:
        types = {name: type_ for name, type_ in catalogue.column_types.items() if type_ != "vector"}
        described = catalogue.column("title", n_items), catalogue.features(n_items, list(types))
        rows = CatalogueRows.of(np.arange(n_items, dtype=np.int32), *described, types)
        columns = [name for name in types if types[name] in (*NUMBERS, *WORDS)]
        return Facets(n_items, columns, dict(catalogue.column_types), category, [rows])

    def with_versions(self, catalogue: Catalogue, n_items: int) -> Facets:
        current = catalogue.current
        if current.is_empty():
            return self if n_items == self.n_items else replace(self, n_items=n_items)
        described = current["title"], catalogue.current_attributes()
        rows = CatalogueRows.of(current["item"].to_numpy(), *described, catalogue.column_types)
        return replace(self, n_items=n_items, layers=pushed(self.layers, rows))

    @property
    def images(self) -> Iterable[str]:
        return self.layers[0].images

    def title(self, position: int) -> str:
        """Empty where there is none."""
        rows, row = self._row(position)
        return "" if rows is None else rows.titles[row]

    def matching(self, conditions: Iterable[Filter]) -> Mask:
        """An item that lacks a value meets no condition on it."""
        conditions, (base, *changes) = list(conditions), self.layers
        for column, _, _ in conditions:
            if column not in self.columns:
                raise SettingsError(
                    f"Cannot filter on {column!r:.80}. The catalogue's text, category, tags and "
                    f"number columns are: {', '.join(self.columns) or 'none'}."
                )
        allowed = grown(base.matching(conditions), self.n_items, not conditions)
        for rows in changes:
            known = all(
                test.column in rows.numbers or test.column in rows.words for test in conditions
            )
            allowed[rows.items] = known and rows.matching(conditions)
        return allowed

    def of_item(self, position: int) -> dict[str, list[str | float]]:
        """The item's values in the columns where it has any."""
        rows, row = self._row(position)
        columns = (*self.columns, *self.images)
        return {name: found for name in columns if rows and (found := rows.values(name, row))}

    def _row(self, position: int) -> tuple[CatalogueRows | None, int]:
        if len(self.layers) > 1 and (layer := self._changes.layers[position]) != UNKNOWN:
            return self.layers[1 + layer], int(self._changes.rows[position])
        return self.layers[0] if position < len(self.layers[0].items) else None, position

    @cached_property
    def _changes(self) -> Slots:
        return Slots.of([rows.items for rows in self.layers[1:]], self.n_items)
