"""Objects and lists in a table's cells, whether typed or written as JSON.

A field of an object becomes a column named by its dotted path. A list on the way to the item
becomes one row for each element.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.json_lines import list_elements, object_fields
from twinbeat.sources.source_settings import Column
from twinbeat.sources.table import FileTable, fold, places_of

OBJECT = r'(?s)^\{\s*(?:".*)?\}$'
LIST = r'(?s)^\[\s*(?:(?:["{\[]|(?:-?[\d.]+|null|true|false)\s*,).*|-?[\d.]+\s*|null)?\]$'
"""Neither matches an id such as `[deleted]`, or a UUID in braces."""

_FIRST_CELLS = 1_000
_MOST_FIELDS = 100
"""An object with more keys is a map, whose keys are data."""


def shape_of(table: FileTable, place: int) -> Literal["object", "list"] | None:
    """What the column's type says, or most of its first cells."""
    key = str(place)
    dtype = table.rows.collect_schema()[key]
    if dtype.is_nested():
        return "object" if dtype == pl.Struct else "list"
    if dtype != pl.String:
        return None
    first = table.rows.select(key).drop_nulls().head(_FIRST_CELLS)
    text = first.collect(engine="streaming").to_series()
    objects, lists = (int(text.str.contains(pattern).sum()) for pattern in (OBJECT, LIST))
    if objects + lists <= len(text) / 2:
        return None
    return "list" if lists else "object"


def with_paths(table: FileTable, paths: Collection[str], item: Column | None) -> FileTable:
    """The table with a column for each of the dotted `paths` that it has, `item` among them."""
    for path in sorted(paths, key=lambda path: path != item):
        table = _follow(table, path, paths, is_item=path == item)
    places = [] if item is None else places_of(item, table.names)
    return exploded(table, places[0]) if len(places) == 1 else table


def with_all_fields(table: FileTable) -> FileTable:
    """The table with a column for every field of its objects, at any depth."""
    place = 0
    while place < len(table.names):
        if shape_of(table, place) == "object":
            table = _with_fields(table, place, None)
        place += 1
    return table


def exploded(table: FileTable, place: int) -> FileTable:
    """A row for each element, if the column holds lists. An empty list gives no row."""
    key = str(place)
    while shape_of(table, place) == "list":
        rows = table.rows
        if rows.collect_schema()[key] == pl.String:
            cells = rows.collect()
            rows = cells.with_columns(list_elements(cells[key], LIST)).lazy()
        table = replace(table, rows=rows.explode(key, empty_as_null=False, keep_nulls=True))
    return table


def _follow(table: FileTable, path: str, paths: Collection[str], is_item: bool) -> FileTable:
    parts = path.split(".")
    for depth in range(1, len(parts)):
        if places_of(path, table.names):
            break
        if not (places := places_of(parent := ".".join(parts[:depth]), table.names)):
            continue
        if is_item:
            table = exploded(table, places[0])
        elif shape_of(table, places[0]) == "list":
            raise SourceError(
                f"{path!r} is inside the list {parent!r}, and only the list that holds `item` "
                "is read element by element"
            )
        table = _with_fields(table, places[0], _keys_below(parent, paths))
    return table


def _keys_below(parent: str, paths: Collection[str]) -> list[str]:
    """What the keys may be called that lead to `paths`, since a key may hold dots too."""
    depth = parent.count(".") + 1
    return [
        ".".join(parts[depth:end])
        for parts in (path.split(".") for path in paths)
        if fold(".".join(parts[:depth])) == fold(parent)
        for end in range(depth + 1, len(parts) + 1)
    ]


def _with_fields(table: FileTable, place: int, wanted: Collection[str] | None) -> FileTable:
    key = str(place)
    dtype = table.rows.collect_schema()[key]
    fields: dict[str, pl.Expr | pl.Series] = {}
    if isinstance(dtype, pl.Struct):
        fields = {field.name: pl.col(key).struct[at] for at, field in enumerate(dtype.fields)}
    elif dtype == pl.String:
        cells = table.rows.collect()
        table = replace(table, rows=cells.lazy(), may_nest=True)
        fields = {field.name: field for field in object_fields(cells[key], wanted, _MOST_FIELDS)}
    named = {f"{table.names[place]}.{name}": field for name, field in fields.items()}
    return table.with_columns({name: named[name] for name in named if name not in table.names})
