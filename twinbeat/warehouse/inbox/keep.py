"""The sources' `keep` conditions, applied to posted rows."""

import re
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from twinbeat.sources import grid
from twinbeat.sources.input_settings import InputSettings
from twinbeat.sources.source_settings import (
    Column,
    Condition,
    EventSource,
    ItemSource,
    Source,
    each_of,
)
from twinbeat.sources.table import fold
from twinbeat.warehouse.conditions import Outcome, outcome_of
from twinbeat.warehouse.inbox.bodies import EVENT_FIELDS, ITEM_FIELDS, Row, records_of

_POSTS = Source(name="inbox", path="inbox")
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")


def condition_fields(sources: Sequence[EventSource | ItemSource], fields: list[str]) -> list[str]:
    """`fields`, and the other columns that a post may carry for a condition to test."""
    named = (field for source in sources for field, _ in _conditions(source, fields))
    return list(dict.fromkeys([*fields, *named]))


def events_kept(rows: list[Row], settings: InputSettings) -> pl.Series:
    """Null where a cell cannot be judged."""
    always = pl.repeat(True, len(rows), eager=True)
    if not any(source.keep for source in settings.events):
        return always
    defaulted = ["time"] if settings.kind == "ratings" else ["time", "value"]
    stored_blank = [field for field in EVENT_FIELDS if field not in defaulted]
    types = [str(row.get("type", "")).strip().casefold() for row in rows]
    spoken_for, unwanted, by_speakers, by_all = ~always, ~always, always, always
    for source in settings.events:
        of_type, passes = always, always
        for field, condition in _conditions(source, EVENT_FIELDS):
            tested = _with_comparable_times(rows, source) if field == "time" else rows
            outcome = _outcome(tested, field, condition, field in stored_blank).passes
            if field == "type":
                of_type &= outcome.fill_null(False)
            else:
                passes &= outcome
        constant = (source.constant_type or "").casefold()
        speaks = of_type & pl.Series([not constant or name in ("", constant) for name in types])
        spoken_for, unwanted = spoken_for | speaks, unwanted | ~of_type
        by_speakers, by_all = by_speakers & (passes | ~speaks), by_all & passes
    # A type that no source has, and that no condition leaves out, is held to every source.
    return by_speakers.zip_with(spoken_for, by_all & ~unwanted)


def item_outcomes(rows: list[Row], settings: InputSettings) -> list[Outcome]:
    fields = [*ITEM_FIELDS, *settings.column_types]
    return [
        _outcome(rows, field, condition, field in fields)
        for source in settings.items
        for field, condition in _conditions(source, fields)
    ]


def _conditions(
    source: EventSource | ItemSource, fields: list[str]
) -> Iterator[tuple[str, Condition]]:
    """Each condition that a post can be tested for, with the field that has its cell."""
    columns = _columns(source)
    feeds = {_key(column): field for field, names in columns.items() for column in names}
    for condition in source.keep:
        key = _key(condition.column)
        if key in feeds:
            if len(columns[feeds[key]]) == 1:  # A post's time is not split into date and clock.
                yield feeds[key], condition
            continue
        name = _name(condition.column)
        field = name if name in fields else next((f for f in fields if fold(f) == key), name)
        if not columns.get(field):  # Else the field of that name stands for another column.
            yield field, condition


def _columns(source: EventSource | ItemSource) -> Mapping[str, list[Column]]:
    """The columns that feed each standard field."""
    if isinstance(source, EventSource) and source.rows:
        return {name: [name] for name in grid.NAMES}
    fields = EVENT_FIELDS if isinstance(source, EventSource) else ITEM_FIELDS
    # Last to first, so that a column which feeds two fields is tested as the earlier.
    return {field: each_of(getattr(source, field)) for field in reversed(fields)}


def _name(column: Column) -> str:
    return f"column_{column}" if isinstance(column, int) else column


def _key(column: Column) -> str:
    return fold(_name(column))


def _with_comparable_times(rows: list[Row], source: EventSource) -> list[Row]:
    """A condition that was written for another `time_format` cannot judge an ISO time."""
    if source.time_format == "iso":
        return rows
    return [{} if _ISO_DATE.match(str(row.get("time"))) else row for row in rows]


def _outcome(rows: list[Row], field: str, condition: Condition, is_stored: bool) -> Outcome:
    """A row that leaves the field out passes, unless a stored field has to be `present`."""
    cells = [row.get(field) for row in rows]
    # As the readers of files give a list to a condition.
    joined = ["|".join(map(str, cell)) if isinstance(cell, list) else cell for cell in cells]
    records = records_of([{"cell": cell} for cell in joined], ["cell"], _POSTS)
    _, passes, filled = outcome_of(records, condition.model_copy(update={"column": "cell"}))
    given = pl.Series([cell is not None for cell in cells])
    if is_stored and condition.present:
        return Outcome(field, passes & given, filled)
    return Outcome(field, passes | ~given, filled)
