"""A field is a column, or a latitude with its longitude, and what was learnt of its values."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.rows import Doubles, Rows
from twinbeat.models.features import tokens
from twinbeat.models.features.hashing import buckets
from twinbeat.sources.attributes import DTYPES, as_attribute


class Field(NamedTuple):
    columns: dict[str, str]
    """Names and their types."""
    statistics: Doubles
    """The quantiles of a number, or the centre of a vector."""

    @property
    def name(self) -> str:
        return " + ".join(self.columns)

    @property
    def type(self) -> str:
        return next(iter(self.columns.values()))

    def read(self, features: pl.DataFrame, salt: int) -> Rows:
        """Each row's tokens, as hash buckets."""
        cells = [_cells(features, *column) for column in self.columns.items()]
        match self.type:
            case "text":
                found = tokens.of_text(*cells)
            case "category":
                found = tokens.of_category(*cells)
            case "tags":
                found = tokens.of_tags(*cells)
            case "vector":
                found = tokens.of_vector(cells[0], self.statistics)
            case "latitude" if len(cells) == 2:
                found = tokens.of_place(*cells)
            case _:
                found = tokens.of_number(cells[0], self.statistics)
        order = np.argsort(found.owners, kind="stable")
        lengths = np.bincount(found.owners, minlength=len(features))
        return Rows.of_lengths(lengths, buckets(found.keys[order], salt), found.weights[order])


def fields_of(features: pl.DataFrame, column_types: Mapping[str, str]) -> list[Field]:
    """The n-th latitude goes with the n-th longitude. One without a partner is a plain number."""
    latitudes, longitudes = (
        [column for column in column_types.items() if column[1] == wanted]
        for wanted in ("latitude", "longitude")
    )
    places = [Field(dict(pair), np.empty(0)) for pair in zip(latitudes, longitudes, strict=False)]
    paired = {name for place in places for name in place.columns}
    return places + [
        Field({name: column_type}, _statistics(_cells(features, name, column_type), column_type))
        for name, column_type in column_types.items()
        if column_type != "image" and name not in paired
    ]


def _statistics(cells: pl.Series, column_type: str) -> Doubles:
    if column_type == "vector":
        return tokens.centre_of(cells)
    return tokens.quantiles_of(cells) if cells.dtype.is_float() else np.empty(0)


def _cells(features: pl.DataFrame, name: str, column_type: str) -> pl.Series:
    """The column in its fitted type; all null if it is gone or cannot have that type."""
    dtype, cells = DTYPES[column_type], features.get_column(name, default=None)
    if cells is not None and cells.dtype.is_nested() <= dtype.is_nested():
        with suppress(pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError):
            return cells if cells.dtype == dtype else as_attribute(cells, column_type)
    return pl.repeat(None, len(features), dtype=dtype, eager=True)
