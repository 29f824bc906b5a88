"""A request's body as a batch, read by the code that reads files."""

import hashlib
import json
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from twinbeat.ids import text_of
from twinbeat.inbox.bodies import EVENT_ROW, ITEM_ROW, EventRow, ItemRow, Row, refuse, rows_of
from twinbeat.inbox.segments import Batch, Event, Item
from twinbeat.settings import Settings
from twinbeat.sources.events import LARGEST_VALUE, events_in
from twinbeat.sources.items import items_in
from twinbeat.sources.records import MAX_ID_BYTES, Records
from twinbeat.sources.settings import EventSource, ItemSource, Source
from twinbeat.sources.table import Table
from twinbeat.warehouse.events import events_of

RETRY_SECONDS = 60
"""For so long, the same body without an idempotency key is a retry."""

EVENT_FIELDS, ITEM_FIELDS = list(EventRow.__annotations__), list(ItemRow.__annotations__)

_HINTS = {
    "missing_id": "it needs an item and, if it is an event, a user or session",
    "unreadable_time": "write it like 2024-06-30T12:00:00Z",
    "future_time": "it is more than a day ahead",
    "unreadable_value": "it needs a finite number",
    "value_out_of_range": "it is past `min_value` or `max_value`, huge, or a negative count",
    "malformed_row": f"an id is longer than {MAX_ID_BYTES:,} bytes",
}


def event_batch(body: bytes, settings: Settings, idempotency_key: str | None = None) -> Batch:
    now, posted = time.time(), rows_of(body, EVENT_ROW, EVENT_FIELDS)
    if not posted:
        return Batch(at=now)
    defaults = {
        "time": datetime.fromtimestamp(now, UTC).isoformat(),
        "value": None if settings.kind == "ratings" else 1,
    }
    source = _event_source(settings)
    records = _records([defaults | _given(row) for row in posted], EVENT_FIELDS, source)
    consumed = True if settings.consumed is None else pl.col("type").is_in(settings.consumed)
    events = events_of(_faultless(events_in(records, source, settings.kind))).with_columns(
        pl.col("time").dt.epoch("us"), consumed=pl.col("type").is_null() | consumed
    )
    request = json.dumps([idempotency_key, posted], sort_keys=True)
    return Batch(
        at=now,
        key=hashlib.sha256(request.encode()).hexdigest()[:32],
        key_expires=None if idempotency_key else now + RETRY_SECONDS,
        events=events.sort("time", maintain_order=True).select(Event._fields).rows(),
    )


def item_batch(body: bytes, settings: Settings, root: Path) -> Batch:
    fields = list(dict.fromkeys([*ITEM_FIELDS, *settings.column_types]))
    now, posted = time.time(), [_given(row) for row in rows_of(body, ITEM_ROW, fields)]
    if not posted:
        return Batch(at=now)
    for field, column in _aliases(settings):
        posted = [{field: row.get(column), column: row.get(field)} | _given(row) for row in posted]
    source = ItemSource(**_like(settings.items, ITEM_FIELDS), columns=settings.column_types)
    items = _faultless(items_in(_records(posted, fields, source), source, root, root))
    items = items.with_columns(pl.col("created", "expires").dt.epoch("us") / 1e6)
    return Batch(at=now, items=items.select(Item._fields).rows())


def _event_source(settings: Settings) -> EventSource:
    """It allows any value that one of the workspace's own sources does."""
    valued = [source for source in settings.events if source.value or source.rows]
    lows = (-LARGEST_VALUE if source.min_value is None else source.min_value for source in valued)
    highs = (LARGEST_VALUE if source.max_value is None else source.max_value for source in valued)
    return EventSource(
        **_like([source for source in settings.events if source.time], EVENT_FIELDS),
        min_value=min(lows, default=-LARGEST_VALUE),
        max_value=max(highs, default=LARGEST_VALUE),
    )


def _like(sources: list[Any], fields: list[str]) -> dict[str, Any]:
    """A source with these fields as its columns, which writes times as the first of `sources`."""
    times = sources[0].model_dump(include={"time_format", "timezone"}) if sources else {}
    return {"path": "inbox", **times, **{field: field for field in fields}}


def _aliases(settings: Settings) -> list[tuple[str, str]]:
    """Fields that the catalogue also keeps as a column, like a `title` that it calls "name"."""
    named = ((field, getattr(source, field)) for source in settings.items for field in ITEM_FIELDS)
    columns = ((field, f"column_{at}" if isinstance(at, int) else at) for field, at in named)
    return [(field, column) for field, column in columns if column in settings.column_types]


def _given(row: Row) -> Row:
    return {name: cell for name, cell in row.items() if cell is not None}


def _records(rows: list[Row], fields: list[str], source: Source) -> Records:
    cells = {name: [_text(row.get(name)) for row in rows] for name in fields}
    # Polars would take a name like ^a$ for a pattern.
    table = pl.DataFrame(
        pl.Series(str(place), column, pl.String) for place, column in enumerate(cells.values())
    )
    return Records(Table.of_cells(fields, table.lazy()), source, fields)


def _text(cell: object) -> str | None:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return None if cell is None else text_of(cell)


def _faultless(rows: pl.DataFrame) -> pl.DataFrame:
    faults = enumerate(rows["fault"])
    refuse({index: f"{fault} ({_HINTS[fault]})" for index, fault in faults if fault})
    return rows
