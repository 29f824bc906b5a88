"""The catalogue's columns as plain arrays, for filtering, searching and showing.

A number or image column is its values by position. Any other is its distinct values, each with its
items.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.errors import SettingsError
from twinbeat.core.ids import IdMap, Texts
from twinbeat.core.rows import UNKNOWN, Doubles, Mask, Offsets, Positions, starts_of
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
    n_items: int
    columns: list[str]
    """Those that can be filtered on: the `numbers` and the `words`."""
    types: dict[str, str]
    """Empty for a release that was stored without them, which has no images either."""
    numbers: dict[str, Doubles]
    words: dict[str, Inverted]
    images: dict[str, Texts]
    category: str | None
    """The column that caps, alternatives and liked categories go by."""
    category_ids: IdMap | None = None
    """Positions here are the numbers in `Inventory.categories`."""

    @staticmethod
    def of(features: pl.DataFrame, types: Mapping[str, str], category: str | None) -> Facets:
        """`features` has a row for each item, unless it has no columns."""

        def named(*wanted: str) -> list[str]:
            return [name for name in types if types[name] in wanted]

        columns, category_ids = named(*NUMBERS, *WORDS), None
        if category in columns:
            category_ids = IdMap.of(category_names(features[category]).drop_nulls().unique().sort())
        return Facets(
            n_items=len(features),
            columns=columns,
            types=dict(types),
            numbers={name: features[name].to_numpy() for name in named(*NUMBERS)},
            words={name: _invert(features[name]) for name in named(*WORDS)},
            images={name: Texts.of(features[name]) for name in named("image")},
            category=category,
            category_ids=category_ids,
        )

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
        values = {column: self._values(column, position) for column in self.columns}
        for column, paths in self.images.items():
            if position < len(paths) and paths[position]:
                values[column] = [paths[position]]
        return {column: found for column, found in values.items() if found}

    def _values(self, column: str, position: int) -> list[str | float]:
        if column in self.numbers:
            cells = self.numbers[column][position:][:1].tolist()
            return [cell for cell in cells if not math.isnan(cell)]
        texts, starts, items = self.words[column]
        entries = np.flatnonzero(items == position)
        return [texts[at - 1] for at in np.searchsorted(starts, entries, "right")]

    def _one_of(self, column: str, values: list[str]) -> Mask:
        if column not in self.words:
            return np.isin(self._numbers(column), [_number(column, value) for value in values])
        known, starts, items = self.words[column]
        found = np.zeros(self.n_items, np.bool_)
        for value in set(map(known.find, values)) - {UNKNOWN}:
            found[items[starts[value] : starts[value + 1]]] = True
        return found

    def _numbers(self, column: str) -> Doubles:
        if column in self.words:
            raise SettingsError(f"The column {column!r} holds no numbers; filter it with =.")
        if column not in self.numbers:
            raise SettingsError(
                f"Cannot filter on {column!r:.80}. The catalogue's text, category, tags and number "
                f"columns are: {', '.join(self.columns) or 'none'}."
            )
        return self.numbers[column]


def _invert(cells: pl.Series) -> Inverted:
    pairs = cells.to_frame("value").with_row_index("item")
    pairs = pairs.explode("value") if cells.dtype.is_nested() else pairs
    pairs = pairs.filter(pairs["value"].str.len_chars() <= LONGEST_VALUE).sort("value", "item")
    runs, items = pairs["value"].rle().struct.unnest(), pairs["item"].to_numpy().astype(np.int32)
    return Inverted(IdMap.of(runs["value"]), starts_of(runs["len"].to_numpy()), items)


def _number(column: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise SettingsError(f"The column {column!r} holds numbers, and {text!r} is not one.")
    return number
