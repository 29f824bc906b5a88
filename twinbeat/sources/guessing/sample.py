"""A look at a source's files: how they are laid out, and some of their rows."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import mode
from typing import Any

import polars as pl

from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.sources.cells import as_text
from twinbeat.sources.delimited import DELIMITERS, Dialect
from twinbeat.sources.formats import read_table, reading
from twinbeat.sources.guessing.nested_items import flattened
from twinbeat.sources.guessing.spellings import spellings
from twinbeat.sources.nested import shape_of
from twinbeat.sources.partitions import with_partitions
from twinbeat.sources.preview import format_of
from twinbeat.sources.source_settings import Column, Source
from twinbeat.sources.table import TOP_ROWS, FileTable, fold, is_unnamed, listing, places_of
from twinbeat.sources.text import read_lines
from twinbeat.sources.totals import total_rows

_ROWS = 100_000
_FILES = 40


@dataclass(frozen=True)
class Sample:
    source: Source
    """With its delimiter and header as found."""
    file: Path
    """The one that decided the layout."""
    names: list[str]
    cells: list[pl.Series]
    """Of rows spread over the files."""
    native_numbers: bool
    has_total: bool = False
    """`file` ends with a row of totals, which is not among the cells."""
    nested: Mapping[str, str] = field(default_factory=dict)
    """The columns that hold an "object" or a "list". An object's fields are columns too."""
    partitions: tuple[str, ...] = ()

    def __getitem__(self, column: Column) -> pl.Series:
        return self.cells[places_of(column, self.names)[0]]

    @property
    def may_lack_header(self) -> bool:
        return self.source.header and format_of(self.file, self.source) in ("csv", "xlsx")

    def column_at(self, place: int) -> Column:
        """By name, if the name is the file's own and no other column has it."""
        name = self.names[place]
        is_own = not is_unnamed(name, place) and self.names.count(name) == 1
        return name if is_own else place + 1

    def named(self, common: Iterable[str], but: Collection[Column | None] = ()) -> Column | None:
        """The column with the first of these folded names, unless it is taken."""
        return next((column for column in self.all_named(common) if column not in but), None)

    def all_named(self, common: Iterable[str]) -> list[Column]:
        places = (self._places[name] for name in common if name in self._places)
        return [self.column_at(place) for place in dict.fromkeys(places)]

    @cached_property
    def _places(self) -> dict[str, int]:
        """By each spelling. The first column wins, and one that is called just that before all."""
        spelt = [
            (spelling != fold(name), place, spelling)
            for place, name in enumerate(self.names)
            if name not in self.nested
            for spelling in spellings(name)
        ]
        return {spelling: place for _, place, spelling in sorted(spelt, reverse=True)}

    def field_of(self, column: Column | None, common: Iterable[str], option: str) -> Column | None:
        """The column itself or, if it holds objects, their field with one of these names."""
        if column not in self.nested:
            return column
        inside = [name for name in self.names if name.startswith(f"{column}.")]
        for wanted in common:
            for name in inside:
                if name not in self.nested and wanted in (
                    *spellings(name),
                    fold(name[len(str(column)) :]),
                ):
                    return name
        remedy = f"Give {option} one of {listing(inside)}." if inside else f"Give another {option}."
        raise SettingsError(f"Column {column!r} holds {self.nested[str(column)]}s. {remedy}")

    def chosen(self, column: Column | None, option: str) -> Column | None:
        """The column that the user named. Digits are a position, unless a column is called so."""
        if column is None:
            return None
        places = places_of(column, self.names)
        if not places and isinstance(column, str) and column.isdecimal():
            places = places_of(int(column), self.names)
        if not places:
            wanted = fold(str(column))
            places = [at for at, name in enumerate(self.names) if wanted in spellings(name)]
        if len(places) != 1:
            raise SettingsError(
                f"{option} {column} is not the name or position of one column. "
                f"The columns are {listing(self.names)}."
            )
        return self.column_at(places[0])

    def unsure(self, what: str, options: str) -> SettingsError:
        return SettingsError(
            f"Cannot tell which column of {self.source.path} holds {what}. "
            f"Give {options} a name, or a position from 1. The columns are {listing(self.names)}."
        )

    def settings(self) -> dict[str, Any]:
        return self.source.model_dump(exclude_defaults=True, exclude={"name"})


def take_sample(
    files: list[Path],
    source: Source,
    common: Collection[str],
    item: Column | None = None,
    item_names: Collection[str] = (),
) -> Sample:
    """The first file with rows decides the layout. `common` are folded names that mark a header.

    A list is read element by element if it holds `item` or, failing that, one of the `item_names`.
    """
    for first in files:
        with reading(first):
            laid_out, table = _lay_out(first, source, common)
            if table.names:
                some, has_total = _some_rows(table, _ROWS)
                flat = with_partitions(flattened(some, item, item_names), first)
                parts = [_cells(flat)]
                if len(parts[0]) or first == files[-1]:
                    break
    else:
        raise SettingsError(f"There is no file with data at {source.path}.")
    # One day's file cannot show whether the day or the month comes first.
    later = files[files.index(first) + 1 :]
    for file in later[:: len(later) // _FILES + 1]:
        if sum(map(len, parts)) > 10 * _ROWS:
            break
        with suppress(SourceError), reading(file):  # Ingest reports it.
            other = read_table(file, laid_out, table.names)
            if other.names == table.names:
                some, _ = _some_rows(other, _ROWS // 10)
                other = with_partitions(flattened(some, item, item_names), file)
                if other.names == flat.names and (rows := _cells(other)).schema == parts[0].schema:
                    parts.append(rows)
    nested = {name: shape for at, name in enumerate(flat.names) if (shape := shape_of(flat, at))}
    cells = pl.concat(parts).get_columns()
    return Sample(
        laid_out, first, flat.names, cells, table.native_numbers, has_total, nested, flat.partitions
    )


def _some_rows(table: FileTable, most: int) -> tuple[FileTable, bool]:
    """Also tells whether totals were left out."""
    length = table.rows.select(pl.len()).collect().item()
    totals = total_rows(table, length)
    rows = table.rows.head(length - totals)
    rows = rows.gather_every(length // most + 1).filter(~pl.col("malformed"))
    return replace(table, rows=_cells(replace(table, rows=rows)).lazy()), totals > 0


def _cells(table: FileTable) -> pl.DataFrame:
    return table.rows.select(map(str, range(len(table.names)))).collect(engine="streaming")


def _lay_out(file: Path, source: Source, common: Collection[str]) -> tuple[Source, FileTable]:
    file_format = format_of(file, source)
    if file_format == "csv" and source.delimiter is None:
        lines = read_lines(file, source.encoding).head(10 * TOP_ROWS)
        delimiter = max(DELIMITERS, key=lambda delimiter: _fit(lines, delimiter, common))
        source = source.model_copy(update={"delimiter": delimiter})
    table = read_table(file, source, common)
    is_open = file_format in ("csv", "xlsx") and "header" not in source.model_fields_set
    if is_open and table.names and _names_are_data(table, common):
        source = source.model_copy(update={"header": False})
        table = read_table(file, source, common)
    return source, table


def _fit(lines: pl.Series, delimiter: str, common: Collection[str]) -> tuple[float, ...]:
    """How well a delimiter explains the first lines, the weightiest evidence first."""
    dialect = Dialect(delimiter, quoted=True)
    top = dialect.top(dialect.records(lines))
    widths = [len(row) for row in top[len(top) // 2 :]] or [1]  # Any title is above these.
    width = mode(widths)
    regular = widths.count(width) / len(widths)
    if width == 1 or (delimiter == " " and regular < 0.8):
        return (False, delimiter == ",")
    names = max(sum(fold(cell) in common for cell in row) for row in top if len(row) >= width)
    return (True, names > 1, delimiter != " ", names, regular, width)


def _names_are_data(table: FileTable, common: Collection[str]) -> bool:
    """Whether the supposed header has few known names, and a cell like those below it."""
    if sum(fold(name) in common for name in table.names) > 1:
        return False
    below = table.rows.head(100 * TOP_ROWS).collect()
    for place, name in enumerate(table.names):
        shapes = as_text(below[str(place)]).str.replace_all(r"\d+", "0")
        if re.fullmatch(r"[\d.,]+", name) or re.sub(r"\d+", "0", name) in shapes:
            return True
    return False
