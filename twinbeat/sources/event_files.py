"""A file of events, as typed records."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl

from twinbeat.data.kinds import Kind
from twinbeat.sources import grid
from twinbeat.sources.formats import reading
from twinbeat.sources.records import (
    FAULTS,
    FUTURE_TIME,
    MALFORMED_ROW,
    MISSING_ID,
    ROUNDED_ID,
    UNREADABLE_TIME,
    UNREADABLE_VALUE,
    VALUE_OUT_OF_RANGE,
    Records,
    overlong,
)
from twinbeat.sources.source_settings import EventSource, each_of
from twinbeat.sources.totals import filter_last, total_rows

__all__ = ["EVENTS", "FAULTS", "events_in", "read_events"]

EVENTS = pl.Schema(
    {
        "record": pl.Int64(),
        "user": pl.String(),
        "item": pl.String(),
        "session": pl.String(),
        "type": pl.String(),
        "event_id": pl.String(),
        "time": pl.Datetime("us"),
        "value": pl.Float64(),
        "filtered": pl.Boolean(),
        "fault": pl.String(),
        "raw": pl.String(),
    }
)

LARGEST_VALUE = 1e15
"""Unless a source sets its own limits. Models square values in 32 bits."""
_IDS = ("user", "item", "session", "type", "event_id")
_CLOCK_SLACK = timedelta(days=1)
"""Enough for local times that were taken for UTC."""


def read_events(file: Path, source: EventSource, kind: Kind) -> pl.DataFrame:
    """One row of `EVENTS` for each data record. A filtered row has no fault."""
    named = (source.user, source.item, source.value, source.session, source.type)
    with reading(file):
        if source.rows:
            records = Records(grid.read_grid(file, source, kind), source, grid.NAMES, of_file=True)
            source = source.model_copy(update={name: name for name in grid.NAMES})
        else:
            records = Records.read(file, source, (*named, source.event_id, *each_of(source.time)))
        if not records.table.names:
            return EVENTS.to_frame()
        events = events_in(records, source, kind)
        if source.rows:
            events = filter_last(events, grid.total_cells(records.table))
            grid.refuse_repeated_labels(records.table, events, source.rows)
            return events
        totals = total_rows(records.table, len(events))
        if source.time is not None and not events["fault"].tail(totals).count():
            return events  # A sum of times is no time, so this is a user called Total.
        return filter_last(events, totals)


def events_in(records: Records, source: EventSource, kind: Kind) -> pl.DataFrame:
    constant_type = pl.lit(source.constant_type, pl.String)
    columns = {
        "user": records.known_ids(source.user),
        "item": records.ids(source.item),
        "session": records.known_ids(source.session),
        "type": constant_type if source.type is None else records.text(source.type),
        "event_id": records.known_ids(source.event_id),
        "time": records.times(source.time),
        "value": pl.lit(1.0, pl.Float64) if source.value is None else records.numbers(source.value),
    }
    return records.collect(columns, _faults(records, source, kind))


def _faults(records: Records, source: EventSource, kind: Kind) -> list[tuple[str, pl.Expr]]:
    time, value = pl.col("time"), pl.col("value")
    nobody = pl.col("user").is_null() & pl.col("session").is_null()
    low = pl.lit(-LARGEST_VALUE if source.min_value is None else source.min_value)
    if kind == "counts" and source.min_value is None:  # A negative count is a return, if meant.
        low = pl.when(pl.col("type").is_null()).then(0).otherwise(low)
    high = LARGEST_VALUE if source.max_value is None else source.max_value
    return [
        (MALFORMED_ROW, overlong(*_IDS) | records.nested(*_IDS)),
        (MISSING_ID, nobody | pl.col("item").is_null()),
        (ROUNDED_ID, records.rounded("user", "item", "session", "event_id")),
        (UNREADABLE_TIME, time.is_null() & (source.time is not None)),
        (FUTURE_TIME, time > datetime.now(UTC).replace(tzinfo=None) + _CLOCK_SLACK),
        (UNREADABLE_VALUE, value.is_null()),
        (VALUE_OUT_OF_RANGE, ~value.is_between(low, high)),
    ]
