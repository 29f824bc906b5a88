"""Folders named like `date=2026-12-01`, as columns of the files below them."""

import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from twinbeat.sources.table import FileTable, fold, places_of

_FOLDER = re.compile(r"([^\W\d][\w -]*)=(.*)")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def partitions_of(file: Path) -> dict[str, str | None]:
    """`year`, `month` and `day` also give a `date`."""
    folders = filter(None, map(_FOLDER.fullmatch, file.parent.parts))
    values = {found[1]: None if found[2] == _NO_VALUE else unquote(found[2]) for found in folders}
    folded = {fold(name): value for name, value in values.items()}
    if "date" not in folded and {"year", "month", "day"} <= folded.keys():
        values["date"] = "-".join(
            (folded[part] or "").zfill(2) for part in ("year", "month", "day")
        )
    return values


def with_partitions(table: FileTable, file: Path) -> FileTable:
    """A column of the file's own wins over a folder of the same name."""
    if not table.names:
        return table
    columns = {
        name: pl.lit(value, pl.String)
        for name, value in partitions_of(file).items()
        if not places_of(name, table.names)
    }
    return replace(table.with_columns(columns), partitions=tuple(columns))
