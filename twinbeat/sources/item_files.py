"""A catalogue file, as typed records."""

from functools import partial
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.attributes import DTYPES, as_attribute, attribute_schema
from twinbeat.sources.formats import reading
from twinbeat.sources.no_date import means_no_date
from twinbeat.sources.records import (
    MALFORMED_ROW,
    MISSING_ID,
    ROUNDED_ID,
    UNREADABLE_TIME,
    Records,
    overlong,
)
from twinbeat.sources.source_settings import Column, ItemSource
from twinbeat.sources.totals import filter_last, total_rows

__all__ = ["ITEMS", "attribute_schema", "items_in", "read_items"]

MAX_ITEMS = 10_000_000
"""In one file."""

ITEMS = pl.Schema(
    {
        "record": pl.Int64(),
        "item": pl.String(),
        "title": pl.String(),
        "created": pl.Datetime("us"),
        "expires": pl.Datetime("us"),
        "attributes": pl.String(),
        "filtered": pl.Boolean(),
        "fault": pl.String(),
        "raw": pl.String(),
    }
)


def read_items(file: Path, source: ItemSource, root: Path | None = None) -> pl.DataFrame:
    """One row of `ITEMS` for each data record. `attributes` is a JSON object with sorted keys.

    Images inside `root` get paths relative to it, so that it can be moved.
    """
    named = (source.item, source.title, source.created, source.expires, *source.columns)
    with reading(file):
        records = Records.read(file, source, named)
        if not records.table.names:
            return ITEMS.to_frame()
        if (count := records.table.rows.select(pl.len()).collect().item()) > MAX_ITEMS:
            raise SourceError(f"it has {count:,} items, and the limit is {MAX_ITEMS:,} a file")
        items = items_in(records, source, file.parent, root)
        return filter_last(items, total_rows(records.table, count))


def items_in(records: Records, source: ItemSource, folder: Path, root: Path | None) -> pl.DataFrame:
    _refuse_other_decimal_mark(records, source)
    columns = {
        "item": records.ids(source.item),
        "title": records.text(source.title).str.normalize("NFC"),
        "created": _dates(records, source.created),
        "expires": _dates(records, source.expires),
        "attributes": _attributes(records, source, folder, root),
        "unreadable": _unreadable(records, source.created) | _unreadable(records, source.expires),
    }
    faults = [
        (MALFORMED_ROW, overlong("item") | records.nested("item")),
        (MISSING_ID, pl.col("item").is_null()),
        (ROUNDED_ID, records.rounded("item")),
        (UNREADABLE_TIME, pl.col("unreadable")),
    ]
    return records.collect(columns, faults).drop("unreadable")


def _attributes(records: Records, source: ItemSource, folder: Path, root: Path | None) -> pl.Expr:
    cast = partial(
        as_attribute,
        decimal=source.decimal,
        native=records.table.native_numbers,
        folder=folder,
        root=root,
    )
    fields = [
        records.cast(name, partial(cast, column_type=column_type), DTYPES[column_type]).alias(name)
        for name, column_type in sorted(source.columns.items())
    ]
    return pl.struct(fields).struct.json_encode() if fields else pl.lit("{}")


def _dates(records: Records, column: Column | None) -> pl.Expr:
    times = records.times(column)
    return pl.when(~means_no_date(records.known_text(column), times)).then(times)


def _unreadable(records: Records, column: Column | None) -> pl.Expr:
    times = records.times(column)
    return times.is_null() & ~means_no_date(records.known_text(column), times)


def _refuse_other_decimal_mark(records: Records, source: ItemSource) -> None:
    """A bad price is only a missing price, so a file of them would otherwise pass unseen."""
    for name, column_type in source.columns.items():
        if DTYPES[column_type] != pl.Float64:
            continue
        cells = records.table.rows.select(text=records.text(name), number=records.numbers(name))
        marked = cells.filter(pl.col("text").str.contains(r"^\W*\d+[.,][\d.,]+\W*$")).collect()
        unread = marked.filter(pl.col("number").is_null())["text"]
        if len(unread) > max(2, len(marked) / 2):
            raise SourceError(f"column {name!r} holds numbers like {unread[0]!r}; set `decimal`")
