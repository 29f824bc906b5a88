"""A request's body as a batch, read by the code that reads files."""

import hashlib
import json
import operator
import os
import time
from datetime import UTC, datetime
from functools import reduce
from pathlib import Path
from typing import Any

import polars as pl

from twinbeat.sources.event_files import LARGEST_VALUE, events_in
from twinbeat.sources.input_settings import InputSettings
from twinbeat.sources.item_files import items_in
from twinbeat.sources.records import MALFORMED_ROW, MAX_ID_BYTES, MISSING_ID, UNREADABLE_VALUE
from twinbeat.sources.source_settings import EventSource, ItemSource
from twinbeat.warehouse.event_rows import events_of
from twinbeat.warehouse.inbox.bodies import (
    EVENT_FIELDS,
    EVENT_ROW,
    ITEM_FIELDS,
    ITEM_ROW,
    Row,
    records_of,
    refuse,
    rows_of,
)
from twinbeat.warehouse.inbox.keep import condition_fields, events_kept, item_outcomes
from twinbeat.warehouse.inbox.segments import Batch, Event, Item
from twinbeat.warehouse.itemless import NO_ITEM, needs_no_item
from twinbeat.warehouse.variants import KeepResults, merge_rows, variant_columns

RETRY_SECONDS = 60
"""For so long, the same body without an idempotency key is a retry."""

_HINTS = {
    "missing_id": "it needs an item and, if it is an event, a user or session",
    "unreadable_time": "write it like 2024-06-30T12:00:00Z",
    "future_time": "it is more than a day ahead",
    "unreadable_value": "it needs a finite number",
    "value_out_of_range": "it is past `min_value` or `max_value`, huge, or a negative count",
    "malformed_row": f"an id is longer than {MAX_ID_BYTES:,} bytes",
}


def event_batch(body: bytes, settings: InputSettings, idempotency_key: str | None = None) -> Batch:
    fields = condition_fields(settings.events, EVENT_FIELDS)
    now, posted = time.time(), rows_of(body, EVENT_ROW, fields)
    if not posted:
        return Batch(at=now)
    defaults = {
        "time": datetime.fromtimestamp(now, UTC).isoformat(),
        "value": None if settings.kind == "ratings" else 1,
    }
    source, given = _event_source(settings), [_given(row) for row in posted]
    records = records_of([defaults | row for row in given], EVENT_FIELDS, source)
    rows = events_in(records, source, settings.kind)
    needs_none = pl.Series([needs_no_item(name) for name in rows["type"]])
    page_views = rows.select(NO_ITEM & needs_none).to_series()
    rows = _faultless(_filtered(rows, events_kept(given, settings) & ~page_views))
    events = events_of(rows).with_columns(pl.col("time").dt.epoch("us"))
    request = json.dumps([idempotency_key, posted], sort_keys=True)
    return Batch(
        at=now,
        key=hashlib.sha256(request.encode()).hexdigest()[:32],
        key_expires=None if idempotency_key else now + RETRY_SECONDS,
        events=events.sort("time", maintain_order=True).select(Event._fields).rows(),
        filtered_events=int(rows["filtered"].sum()),
    )


def item_batch(body: bytes, settings: InputSettings, root: Path) -> Batch:
    fields = list(dict.fromkeys([*ITEM_FIELDS, *settings.column_types]))
    fields = condition_fields(settings.items, fields)
    now, posted = time.time(), [_given(row) for row in rows_of(body, ITEM_ROW, fields)]
    if not posted:
        return Batch(at=now)
    for field, column in _aliases(settings):
        posted = [{field: row.get(column), column: row.get(field)} | _given(row) for row in posted]
    _refuse_outside_images(posted, settings, root)
    source = ItemSource(**_like(settings.items, ITEM_FIELDS), columns=settings.column_types)
    records, outcomes = records_of(posted, fields, source), item_outcomes(posted, settings)
    items = items_in(records, source, root, root)
    if outcomes:
        kept = reduce(operator.and_, (outcome.passes for outcome in outcomes))
        # A filtered item is withdrawn, for which it needs its id.
        no_id = items["fault"].is_in([MISSING_ID, MALFORMED_ROW]).fill_null(False)
        items = _filtered(items, kept | no_id)
    items = merge_rows(
        _faultless(items),
        settings.column_types,
        (lambda: KeepResults(outcomes, variant_columns(records))) if outcomes else None,
    )
    items = items.with_columns(pl.col("created", "expires").dt.epoch("us") / 1e6)
    withdrawn = items.filter(~pl.col("listed"))["item"].unique(maintain_order=True)
    return Batch(at=now, items=items.select(Item._fields).rows(), withdrawn=withdrawn.to_list())


def _refuse_outside_images(posted: list[Row], settings: InputSettings, root: Path) -> None:
    """The explorer shows them, so whoever can post could otherwise see any picture on the disk."""
    columns = [name for name, type_ in settings.column_types.items() if type_ == "image"]
    catalogues = (root / Path(source.path).expanduser() for source in settings.items)
    folders = [root, *(path if path.is_dir() else path.parent for path in catalogues)] * bool(
        columns
    )

    def is_inside(cell: object) -> bool:
        path = Path(os.path.normpath(root / str(cell).strip()))
        return any(path.is_relative_to(os.path.normpath(folder)) for folder in folders)

    refuse(
        {
            index: f"`{name}` is a path outside the workspace and the catalogue's folder"
            for index, row in enumerate(posted)
            for name in columns
            if not is_inside(row.get(name, ""))
        }
    )


def _event_source(settings: InputSettings) -> EventSource:
    """It allows any value that one of the workspace's own sources does."""
    valued = [source for source in settings.events if source.value or source.rows]
    lows = [source.min_value for source in valued if source.min_value is not None]
    if len(lows) < len(valued) and not (settings.kind == "counts" and min(lows, default=0) < 0):
        lows = []  # One source has no bound. On counts, a negative bound allows more than none.
    highs = (LARGEST_VALUE if source.max_value is None else source.max_value for source in valued)
    return EventSource(
        **_like([source for source in settings.events if source.time], EVENT_FIELDS),
        min_value=min(lows, default=None),
        max_value=max(highs, default=LARGEST_VALUE),
    )


def _like(sources: list[Any], fields: list[str]) -> dict[str, Any]:
    """A source with these fields as its columns, which writes times as the first of `sources`."""
    times = sources[0].model_dump(include={"time_format", "timezone"}) if sources else {}
    return {"path": "inbox", **times, **{field: field for field in fields}}


def _aliases(settings: InputSettings) -> list[tuple[str, str]]:
    """Fields that the catalogue also keeps as a column, like a `title` that it calls "name"."""
    named = ((field, getattr(source, field)) for source in settings.items for field in ITEM_FIELDS)
    columns = ((field, f"column_{at}" if isinstance(at, int) else at) for field, at in named)
    return [(field, column) for field, column in columns if column in settings.column_types]


def _given(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if cell is not None}


def _filtered(rows: pl.DataFrame, kept: pl.Series) -> pl.DataFrame:
    """As in a file, a filtered row has no fault, and a row that cannot be judged has one."""
    unjudged = pl.when(kept.is_null()).then(pl.lit(UNREADABLE_VALUE))
    filtered = ~kept.fill_null(True)
    fault = pl.when(~filtered).then(pl.col("fault").fill_null(unjudged))
    return rows.with_columns(filtered=filtered, fault=fault)


def _faultless(rows: pl.DataFrame) -> pl.DataFrame:
    faults = enumerate(rows["fault"])
    refuse({index: f"{fault} ({_HINTS[fault]})" for index, fault in faults if fault})
    return rows
