"""Any supported file, as a `FileTable`."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.compression import READ_ERRORS, decompressed
from twinbeat.sources.delimited import delimiter_of_header, split_lines
from twinbeat.sources.json_lines import object_lines, parse_lines
from twinbeat.sources.preview import extension, format_of
from twinbeat.sources.source_settings import Source
from twinbeat.sources.table import (
    FileTable,
    listing,
)
from twinbeat.sources.text import read_lines
from twinbeat.sources.workbook import read_workbook


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Whatever goes wrong with the file becomes a `SourceError` that names it."""
    try:
        yield
    except (SourceError, *READ_ERRORS) as error:
        reason = str(error).partition("\n")[0]
        raise SourceError(f"Cannot read {file.name}: {reason}") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise SourceError(f"Cannot read {file.name}: {_unquoted(error)}") from None


def _unquoted(error: BaseException) -> str:
    """A library's own message may quote a cell, which may be a user's id."""
    return (
        f"it is damaged, or holds a type that cannot be read ({type(error).__name__}); "
        "export it again, or check `format`"
    )


def read_table(file: Path, source: Source, expected: Collection[str]) -> FileTable:
    """`expected` are column names that help to tell the header from a title above it."""
    if file.stat().st_size == 0:
        return FileTable.empty()
    file_format = format_of(file, source)
    if file_format not in ("csv", "jsonl"):
        _refuse_compressed(file)
    match file_format:
        case "csv":
            delimiter = source.delimiter or ("\t" if extension(file) == ".tsv" else ",")
            lines = read_lines(file, source.encoding)
            delimiter = delimiter_of_header(lines, delimiter, source, expected)
            return split_lines(lines, delimiter, source, expected)
        case "jsonl":
            return parse_lines(object_lines(file, source.encoding), expected)
        case "parquet":
            cells = pl.scan_parquet(file.absolute(), glob=False, hive_partitioning=False)
            return FileTable.of_cells(cells.collect_schema().names(), cells)
        case "xlsx":
            return read_workbook(file, source, expected)
        case "duckdb":
            return _database_table(file, source.table)


def _refuse_compressed(file: Path) -> None:
    with decompressed(file) as stream, file.open("rb") as plain:
        if stream.read(8) != plain.read(8):
            raise SourceError("only text is read from a compressed file; decompress it")


def _database_table(file: Path, table: str | None) -> FileTable:
    import duckdb

    from twinbeat.core.sql import statement

    # A view in the file could otherwise read other files, or fetch an extension.
    closed = {"enable_external_access": False, "autoinstall_known_extensions": False}
    try:
        with duckdb.connect(file.absolute(), read_only=True, config={**closed}) as database:
            tables = dict(database.execute(statement("sources/tables")).fetchall())
            if table is None and len(tables) == 1:
                [table] = tables
            if table not in tables:
                raise SourceError(f"set `table` (--table) to one of {listing(list(tables))}")
            rows = database.sql(statement("sources/rows"), params={"table": tables[table]})
            cells = pl.DataFrame(rows.to_arrow_table())
    except duckdb.IOException as error:
        raise SourceError(str(error)) from error
    except duckdb.Error as error:
        raise SourceError(_unquoted(error)) from None
    return FileTable.of_cells(cells.columns, cells.lazy())
