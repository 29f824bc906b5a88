"""Spreadsheets."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.headers import later_headers, places_under
from twinbeat.sources.source_settings import EventSource, Source
from twinbeat.sources.table import (
    TOP_ROWS,
    FileTable,
    column_names,
    find_header,
    listing,
    places_of,
    refuse_many_columns,
    with_fractions,
)

_TOO_LONG = r"^([1-9])(\d{15,})$"
"""A spreadsheet keeps 15 digits of a number."""
_ERRORS = {
    "Div0": "#DIV/0!",
    "NA": "#N/A",
    "Name": "#NAME?",
    "Null": "#NULL!",
    "Num": "#NUM!",
    "Ref": "#REF!",
    "Value": "#VALUE!",
}


def read_workbook(file: Path, source: Source, expected: Collection[str]) -> FileTable:
    try:
        book = fastexcel.read_excel(file)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise SourceError(f"set `sheet` (--sheet) to one of {listing(book.sheet_names)}")
        sheets = book.sheet_names if source.sheet is None else [source.sheet]
        read = {name: _sheet(book, name, source, expected) for name in sheets}
    except fastexcel.FastExcelError as error:
        raise SourceError(f"it is not a whole workbook: {error}") from error
    tables = {name: table for name, table in read.items() if table.names}
    fitting = [
        name
        for name, table in tables.items()
        if sum(bool(places_of(column, table.names)) for column in set(expected)) > 1
    ]
    # A sheet of notes has one column.
    fitting = fitting or [name for name in tables if tables[name].names[1:]] or list(tables)
    if len(fitting) > 1:
        raise SourceError(f"set `sheet` (--sheet) to one of {listing(fitting)}")
    if not fitting:
        return FileTable.empty()
    table = tables[fitting[0]]
    return _without_later_headers(table, expected) if source.header else table


def _sheet(
    book: fastexcel.ExcelReader, name: str, source: Source, expected: Collection[str]
) -> FileTable:
    header = source.header
    load = partial(book.load_sheet, name, header_row=None, schema_sample_rows=None)
    cells = _texts(load(skip_rows=0, dtypes="string"), source)
    refuse_many_columns(cells.width)
    is_filled = pl.any_horizontal(False, pl.all().str.strip_chars() != "")
    filled = cells.select(is_filled).to_series().arg_true()
    if filled.is_empty():
        return FileTable.empty()
    start = find_header(cells[filled.head(TOP_ROWS)].rows(), expected) + 1 if header else 0
    names = column_names(cells.row(filled[start - 1]) if header else [None] * cells.width)
    if long := [text.name for text in cells if text.str.contains(_TOO_LONG).any()]:
        # Read as Booleans, typed numbers are true and text is null.
        numbers = load(skip_rows=0, dtypes="boolean", use_columns=lambda one: one.name in long)
        cells = cells.with_columns(
            _with_exponents(cells[typed.name]).zip_with(typed.is_not_null(), cells[typed.name])
            for typed in numbers.to_polars()
        )
    cells = cells[filled[start:]]
    if fractions := set(with_fractions(cells)) - set(long):
        sheet = load(skip_rows=filled[start], use_columns=lambda column: column.name in fractions)
        floats = [column.name for column in sheet.selected_columns if column.dtype == "float"]
        cells = cells.cast(dict.fromkeys(floats, pl.Float64))
    cells.columns = [str(place) for place in range(1, cells.width + 1)]
    return FileTable.of_cells(names, cells.lazy())


def _texts(sheet: fastexcel.ExcelSheet, source: Source) -> pl.DataFrame:
    """An error cell is blank, except in a grid, where that would mean unseen."""
    if not (isinstance(source, EventSource) and source.rows):
        return sheet.to_polars()
    batch, errors = sheet.to_arrow_with_errors()
    cells = pl.DataFrame(batch)
    shown: dict[int, dict[int, str]] = {}
    for error in errors.errors if errors else []:
        row, column = error.offset_position
        code = re.sub(r".*Error\((\w+)\).*", r"\1", error.detail)
        shown.setdefault(column, {})[row] = _ERRORS.get(code, "#ERROR!")
    return cells.with_columns(
        cells.to_series(column).scatter(list(texts), list(texts.values()))
        for column, texts in shown.items()
    )


def _without_later_headers(table: FileTable, expected: Collection[str]) -> FileTable:
    places = list(range(len(table.names)))
    rows = table.rows.with_row_index()
    cells = pl.concat_list(pl.col(map(str, places)).cast(pl.String))
    headers = later_headers(rows.select("index", cells=cells).collect(), table.names, expected)
    for row, header in headers.items():
        found = places_under(row, header, table.names, expected)
        if any(moved not in (place, None) for place, moved in enumerate(found)):
            raise SourceError(
                f"record {row + 1:,} is a second header, with the columns in another order; "
                "put them in one order, or save each table as its own file"
            )
    is_header = pl.col("index").is_in(list(headers))
    return replace(table, rows=rows.with_columns(malformed=is_header).drop("index"))


def _with_exponents(numbers: pl.Series) -> pl.Series:
    """Long numbers written as a spreadsheet shows them, so that none passes for an exact id."""
    exponents = numbers.str.extract(_TOO_LONG, 2).str.len_bytes().cast(pl.String)
    return (numbers.str.replace(_TOO_LONG, "$1.${2}E+") + exponents).fill_null(numbers)
