"""Some items' titles and columns as plain arrays, for filtering, searching and showing.

A number or image column is its values by row. Any other is its distinct values, each with its rows.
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
from twinbeat.core.layers import newest_rows
from twinbeat.core.rows import UNKNOWN, Doubles, Mask, Offsets, Positions, starts_of
from twinbeat.ranking.options import LONGEST_VALUE, Filter

if TYPE_CHECKING:
    import polars as pl

NUMBERS = ("number", "latitude", "longitude")
WORDS = ("text", "category", "tags")
COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


class Inverted(NamedTuple):
    """The rows with the n-th of the values are `items[starts[n] : starts[n + 1]]`."""

    values: IdMap
    starts: Offsets
    items: Positions

    @staticmethod
    def of(cells: pl.Series) -> Inverted:
        pairs = cells.to_frame("value").with_row_index("item")
        return Inverted._of_pairs(pairs.explode("value") if cells.dtype.is_nested() else pairs)

    @staticmethod
    def _of_pairs(pairs: pl.DataFrame) -> Inverted:
        pairs = pairs.filter(pairs["value"].str.len_chars() <= LONGEST_VALUE).sort("value", "item")
        runs, items = (
            pairs["value"].rle().struct.unnest(),
            pairs["item"].to_numpy().astype(np.int32),
        )
        return Inverted(IdMap.of(runs["value"]), starts_of(runs["len"].to_numpy()), items)

    def merged(self, other: Inverted, own_rows: Positions, other_rows: Positions) -> Inverted:
        """Each of the two has its rows numbered anew. A row that gets UNKNOWN is left out."""
        texts, rows = self._texts().append(other._texts()), own_rows[self.items]
        pairs = texts.to_frame("value").with_columns(item=np.append(rows, other_rows[other.items]))
        return Inverted._of_pairs(pairs.filter(pairs["item"] >= 0))

    def _texts(self) -> pl.Series:
        numbers = np.repeat(np.arange(len(self.values)), np.diff(self.starts))
        return self.values.to_series().gather(numbers)


@dataclass(frozen=True)
class CatalogueRows:
    items: Positions
    titles: Texts
    numbers: dict[str, Doubles]
    words: dict[str, Inverted]
    images: dict[str, Texts]

    @staticmethod
    def of(
        items: Positions, titles: pl.Series, features: pl.DataFrame, types: Mapping[str, str]
    ) -> CatalogueRows:
        def named(*wanted: str) -> list[str]:
            return [name for name in types if types[name] in wanted and name in features]

        return CatalogueRows(
            items,
            Texts.of(titles),
            numbers={name: features[name].to_numpy() for name in named(*NUMBERS)},
            words={name: Inverted.of(features[name]) for name in named(*WORDS)},
            images={name: Texts.of(features[name]) for name in named("image")},
        )

    def __len__(self) -> int:
        return len(self.items)

    def merged(self, newer: CatalogueRows) -> CatalogueRows:
        kept, rows = newest_rows(self.items, newer.items), np.full(len(self) + len(newer), UNKNOWN)
        rows[kept] = np.arange(len(kept))
        halves = rows[: len(self)], rows[len(self) :]

        def texts(own: Texts, other: Texts) -> Texts:
            return Texts.of(own.to_series().append(other.to_series()).gather(kept))

        return CatalogueRows(
            np.append(self.items, newer.items)[kept],
            texts(self.titles, newer.titles),
            {name: np.append(own, newer.numbers[name])[kept] for name, own in self.numbers.items()},
            {name: own.merged(newer.words[name], *halves) for name, own in self.words.items()},
            {name: texts(own, newer.images[name]) for name, own in self.images.items()},
        )

    def matching(self, conditions: Iterable[Filter]) -> Mask:
        """A row that lacks a value meets no condition on it."""
        allowed, choices = np.ones(len(self), np.bool_), defaultdict(list)
        for column, operator, value in conditions:
            if operator == "=":
                choices[column].append(value)
            else:
                allowed &= COMPARISONS[operator](self._numbers(column), _number(column, value))
        for column, values in choices.items():
            allowed &= self._one_of(column, values)
        return allowed

    def values(self, column: str, row: int) -> list[str | float]:
        """An image's is its path."""
        if column in self.numbers:
            return [cell for cell in [float(self.numbers[column][row])] if not math.isnan(cell)]
        if column in self.words:
            texts, starts, items = self.words[column]
            entries = np.flatnonzero(items == row)
            return [texts[at - 1] for at in np.searchsorted(starts, entries, "right")]
        path = self.images[column][row] if column in self.images else ""
        return [path] if path else []

    def _one_of(self, column: str, values: list[str]) -> Mask:
        if column not in self.words:
            return np.isin(self._numbers(column), [_number(column, value) for value in values])
        known, starts, items = self.words[column]
        found = np.zeros(len(self), np.bool_)
        for value in set(map(known.find, values)) - {UNKNOWN}:
            found[items[starts[value] : starts[value + 1]]] = True
        return found

    def _numbers(self, column: str) -> Doubles:
        if column in self.words:
            raise SettingsError(f"The column {column!r} holds no numbers; filter it with =.")
        return self.numbers[column]


def _number(column: str, text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise SettingsError(f"The column {column!r} holds numbers, and {text!r} is not one.")
    return number
