"""Any supported file, as a `Table`."""

import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from twinbeat.errors import SourceError
from twinbeat.sources.delimited import split_lines
from twinbeat.sources.files import extension, format_of
from twinbeat.sources.settings import Source
from twinbeat.sources.table import (
    TOP_ROWS,
    Table,
    column_names,
    find_header,
    listing,
    places_of,
    refuse_many_columns,
)
from twinbeat.sources.text import read_lines

_LINES_FOR_KEYS = 1_000


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Whatever goes wrong with the file becomes a `SourceError` that names it."""
    try:
        yield
    except (
        SourceError,
        OSError,
        EOFError,
        zlib.error,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise SourceError(f"Cannot read {file.name}: {reason}") from error


def read_table(file: Path, source: Source, expected: Collection[str]) -> Table:
    """`expected` are column names that help to tell the header from a title above it."""
    if file.stat().st_size == 0:
        return Table.empty()
    match format_of(file, source):
        case "csv":
            delimiter = source.delimiter or ("\t" if extension(file) == ".tsv" else ",")
            return split_lines(read_lines(file, source.encoding), delimiter, source, expected)
        case "jsonl":
            return _json_lines(read_lines(file, source.encoding), expected)
        case "parquet":
            cells = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
            return Table.of_cells(cells.collect_schema().names(), cells)
        case "xlsx":
            return _worksheet(file, source, expected)
        case "duckdb":
            return _database_table(file, source.table)


def _json_lines(lines: pl.Series, expected: Collection[str]) -> Table:
    lines = lines.str.strip_chars()
    lines = lines.filter(lines != "")
    if lines.is_empty():
        return Table.empty()
    names = _keys(
        lines.head(_LINES_FOR_KEYS).append(lines.gather_every(len(lines) // _LINES_FOR_KEYS + 1))
    )
    if not names:
        raise SourceError("it is not JSON Lines, which has one whole object on each line")
    for name in expected:  # A key may be rare.
        if not places_of(name, names) and len(lines) > _LINES_FOR_KEYS:
            names += [name] * lines.str.contains(f'"{name}":', literal=True).any()
    refuse_many_columns(len(names))

    def parse(sound: pl.Series) -> pl.DataFrame:
        objects = lines.to_frame().select(pl.when(sound).then("line").otherwise(pl.lit("{}")))
        text = objects.write_csv(include_header=False, quote_style="never").encode()
        return pl.read_ndjson(text, schema=dict.fromkeys(names, pl.String))

    sound = lines.str.starts_with("{") & lines.str.ends_with("}")
    try:
        cells = parse(sound)
    except pl.exceptions.ComputeError:  # Checking line by line is slow, so it waits for a reason.
        sound &= lines.str.json_path_match("$").is_not_null()
        cells = parse(sound)
    cells.columns = [str(place) for place in range(len(names))]
    return Table(names, cells.with_columns(lines, malformed=~sound).lazy(), pl.col("line"))


def _keys(lines: pl.Series) -> list[str]:
    keys: dict[str, object] = {}
    for line in lines.filter(lines.str.starts_with("{")):
        with suppress(ValueError, RecursionError):
            keys |= json.loads(line)
    return list(keys)


def _worksheet(file: Path, source: Source, expected: Collection[str]) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(file)
        if source.sheet is not None and source.sheet not in book.sheet_names:
            raise SourceError(f"set `sheet` (--sheet) to one of {listing(book.sheet_names)}")
        sheets = {
            name: book.load_sheet(name, header_row=None, dtypes="string").to_polars()
            for name in (book.sheet_names if source.sheet is None else [source.sheet])
        }
    except fastexcel.FastExcelError as error:
        raise SourceError(f"it is not a whole workbook: {error}") from error
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    tables = {
        name: _below_header(cells.filter(filled), source, expected)
        for name, cells in sheets.items()
        if cells.width and cells.select(filled.any()).item()
    }
    fitting = [
        name
        for name, table in tables.items()
        if sum(bool(places_of(column, table.names)) for column in set(expected)) > 1
    ] or list(tables)
    if len(fitting) > 1:
        raise SourceError(f"set `sheet` (--sheet) to one of {listing(fitting)}")
    return tables[fitting[0]] if fitting else Table.empty()


def _below_header(cells: pl.DataFrame, source: Source, expected: Collection[str]) -> Table:
    if not source.header:
        return Table.of_cells(column_names([None] * cells.width), cells.lazy())
    header = find_header(cells.head(TOP_ROWS).rows(), expected)
    cells.columns = [str(place) for place in range(1, cells.width + 1)]
    return Table.of_cells(column_names(cells.row(header)), cells.slice(header + 1).lazy())


def _database_table(file: Path, table: str | None) -> Table:
    import duckdb

    from twinbeat.warehouse.statements import statement

    # A view in the file could otherwise read other files, or fetch an extension.
    closed = {"enable_external_access": False, "autoinstall_known_extensions": False}
    try:
        with duckdb.connect(file.absolute(), read_only=True, config={**closed}) as database:
            tables = dict(database.execute(statement("sources/tables")).fetchall())
            if table is None and len(tables) == 1:
                [table] = tables
            if table not in tables:
                raise SourceError(f"set `table` (--table) to one of {listing(list(tables))}")
            cells = database.execute(statement("sources/rows"), {"table": tables[table]}).pl()
    except duckdb.Error as error:
        raise SourceError(str(error)) from error
    return Table.of_cells(cells.columns, cells.lazy())
