"""The catalogue's columns as plain arrays, for filtering, searching and showing.

A number or image column is its values by position. Any other is its distinct values, each with its
items.
"""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.errors import SettingsError
from twinbeat.core.ids import IdMap, Texts
from twinbeat.core.rows import UNKNOWN, Arrays, Doubles, Mask, Offsets, Positions, starts_of
from twinbeat.ranking.options import LONGEST_VALUE, Filter
from twinbeat.ranking.rules import category_names

if TYPE_CHECKING:
    import polars as pl

NUMBERS = ("number", "latitude", "longitude")
WORDS = ("text", "category", "tags")
COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Inverted(NamedTuple):
    """The items with the n-th of the values are `items[starts[n] : starts[n + 1]]`."""

    values: IdMap
    starts: Offsets
    items: Positions


@dataclass(frozen=True)
class Facets:
    arrays: Arrays
    """Named by each column's number, because a user's column name is no safe file name."""
    n_items: int

    @staticmethod
    def of(features: pl.DataFrame, types: Mapping[str, str], category: str | None) -> Facets:
        """`features` has a row for each item, unless it has no columns."""
        columns = [name for name in types if types[name] in NUMBERS + WORDS]
        index = json.dumps({"columns": columns, "category": category, "types": dict(types)})
        arrays: Arrays = {"facets": np.frombuffer(index.encode(), np.uint8)}
        for number, column in enumerate(columns):
            cells, name = features[column], f"facet{number}"
            arrays |= {name: cells.to_numpy()} if types[column] in NUMBERS else _invert(cells, name)
        for number, column in enumerate(name for name in types if types[name] == "image"):
            arrays |= Texts.of(features[column]).pack(f"facet_image{number}")
        if category in columns:
            names = category_names(features[category]).drop_nulls().unique().sort()
            arrays |= IdMap.of(names).pack("facet_categories")
        return Facets(arrays, len(features))

    @staticmethod
    def unpack(arrays: Arrays, n_items: int) -> Facets:
        return Facets({name: arrays[name] for name in arrays if name.startswith("facet")}, n_items)

    @cached_property
    def columns(self) -> list[str]:
        return list(json.loads(self.arrays["facets"].tobytes())["columns"])

    @cached_property
    def category(self) -> str | None:
        """The column that caps, alternatives and liked categories go by."""
        return json.loads(self.arrays["facets"].tobytes())["category"] or None

    @cached_property
    def types(self) -> dict[str, str]:
        """Empty for a release that was stored without them, which has no images either."""
        return dict(json.loads(self.arrays["facets"].tobytes()).get("types", {}))

    @cached_property
    def image_columns(self) -> list[str]:
        return [name for name in self.types if self.types[name] == "image"]

    @property
    def word_columns(self) -> list[Inverted]:
        names = map(self._name, self.columns)
        return [self._inverted(name) for name in names if name not in self.arrays]

    @property
    def category_ids(self) -> IdMap:
        """Positions here are the numbers in `Inventory.categories`."""
        return IdMap.unpack(self.arrays, "facet_categories")

    def matching(self, conditions: Iterable[Filter]) -> Mask:
        """An item that lacks a value meets no condition on it."""
        allowed, choices = np.ones(self.n_items, np.bool_), defaultdict(list)
        for column, operator, value in conditions:
            if operator == "=":
                choices[column].append(value)
            else:
                allowed &= COMPARISONS[operator](self._numbers(column), _number(column, value))
        for column, values in choices.items():
            allowed &= self._one_of(column, values)
        return allowed

    def of_item(self, position: int) -> dict[str, list[str | float]]:
        """The item's values in the columns where it has any. An image's is its path."""
        values = {column: self._values(self._name(column), position) for column in self.columns}
        for number, column in enumerate(self.image_columns):
            paths = Texts.unpack(self.arrays, f"facet_image{number}")
            if position < len(paths) and paths[position]:
                values[column] = [paths[position]]
        return {column: found for column, found in values.items() if found}

    def _values(self, name: str, position: int) -> list[str | float]:
        arrays = self.arrays
        if name in arrays:
            return [cell for cell in arrays[name][position:][:1].tolist() if not math.isnan(cell)]
        texts, starts, items = self._inverted(name)
        entries = np.flatnonzero(items == position)
        return [texts[at - 1] for at in np.searchsorted(starts, entries, "right")]

    def _one_of(self, column: str, values: list[str]) -> Mask:
        name, arrays = self._name(column), self.arrays
        if name in arrays:
            return np.isin(arrays[name], [_number(column, value) for value in values])
        known, starts, items = self._inverted(name)
        found = np.zeros(self.n_items, np.bool_)
        for value in set(map(known.find, values)) - {UNKNOWN}:
            found[items[starts[value] : starts[value + 1]]] = True
        return found

    def _inverted(self, name: str) -> Inverted:
        values = IdMap.unpack(self.arrays, f"{name}_values")
        return Inverted(values, self.arrays[f"{name}_starts"], self.arrays[f"{name}_items"])

    def _numbers(self, column: str) -> Doubles:
        if self._name(column) not in self.arrays:
            raise SettingsError(f"The column {column!r} holds no numbers; filter it with =.")
        return self.arrays[self._name(column)]

    def _name(self, column: str) -> str:
        if column not in self.columns:
            raise SettingsError(
                f"Cannot filter on {column!r:.80}. The catalogue's text, category, tags and number "
                f"columns are: {', '.join(self.columns) or 'none'}."
            )
        return f"facet{self.columns.index(column)}"


def _invert(cells: pl.Series, name: str) -> Arrays:
    pairs = cells.to_frame("value").with_row_index("item")
    pairs = pairs.explode("value") if cells.dtype.is_nested() else pairs
    pairs = pairs.filter(pairs["value"].str.len_chars() <= LONGEST_VALUE).sort("value", "item")
    runs = pairs["value"].rle().struct.unnest()
    return {
        **IdMap.of(runs["value"]).pack(f"{name}_values"),
        f"{name}_starts": starts_of(runs["len"].to_numpy()),
        f"{name}_items": pairs["item"].to_numpy().astype(np.int32),
    }


def _number(column: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise SettingsError(f"The column {column!r} holds numbers, and {text!r} is not one.")
    return number
