"""Spreadsheets."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from twinbeat.errors import SourceError
from twinbeat.sources.settings import Source
from twinbeat.sources.table import (
    TOP_ROWS,
    Table,
    column_names,
    find_header,
    listing,
    places_of,
    refuse_many_columns,
    with_fractions,
)

_TOO_LONG = r"^([1-9])(\d{15,})$"
"""A spreadsheet keeps 15 digits of a number."""


def read_workbook(file: Path, source: Source, expected: Collection[str]) -> Table:
    try:
        book = fastexcel.read_excel(file)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise SourceError(f"set `sheet` (--sheet) to one of {listing(book.sheet_names)}")
        sheets = book.sheet_names if source.sheet is None else [source.sheet]
        read = {name: _sheet(book, name, source.header, expected) for name in sheets}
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
    return tables[fitting[0]] if fitting else Table.empty()


def _sheet(
    book: fastexcel.ExcelReader, name: str, header: bool, expected: Collection[str]
) -> Table:
    load = partial(book.load_sheet, name, header_row=None, schema_sample_rows=None)
    cells = load(skip_rows=0, dtypes="string").to_polars()
    refuse_many_columns(cells.width)
    is_filled = pl.any_horizontal(False, pl.all().str.strip_chars() != "")
    filled = cells.select(is_filled).to_series().arg_true()
    if filled.is_empty():
        return Table.empty()
    start = find_header(cells[filled.head(TOP_ROWS)].rows(), expected) + 1 if header else 0
    names = column_names(cells.row(filled[start - 1]) if header else [None] * cells.width)
    cells = cells[filled[start:]]
    fractions = with_fractions(cells)
    long = [text.name for text in cells if text.str.contains(_TOO_LONG).any()]
    if unsure := {*fractions, *long}:
        sheet = load(skip_rows=filled[start], use_columns=lambda column: column.name in unsure)
        typed = {column.name for column in sheet.selected_columns if column.dtype == "float"}
        cells = cells.with_columns(
            _with_exponents(cells[name]) if name in long else cells[name].cast(pl.Float64)
            for name in typed
        )
    cells.columns = [str(place) for place in range(1, cells.width + 1)]
    return Table.of_cells(names, cells.lazy())


def _with_exponents(numbers: pl.Series) -> pl.Series:
    """Long numbers written as a spreadsheet shows them, so that none passes for an exact id."""
    exponents = numbers.str.extract(_TOO_LONG, 2).str.len_bytes().cast(pl.String)
    return (numbers.str.replace(_TOO_LONG, "$1.${2}E+") + exponents).fill_null(numbers)
