"""Settings for files that nobody has described yet."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import ValidationError

from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.data.kinds import Kind
from twinbeat.sources import names
from twinbeat.sources.attributes import typed_attributes
from twinbeat.sources.cells import ROUNDED, ROUNDED_REMEDY, as_text, id_text
from twinbeat.sources.event_files import read_events
from twinbeat.sources.files import find_files
from twinbeat.sources.guessing.column_types import guess_column_types
from twinbeat.sources.guessing.event_columns import guess_events
from twinbeat.sources.guessing.grid_layout import guess_grid, refuse_doubtful_header
from twinbeat.sources.guessing.item_columns import first_row_is_an_item, guess_items
from twinbeat.sources.guessing.sample import Sample, take_sample
from twinbeat.sources.guessing.type_counts import event_types
from twinbeat.sources.preview import format_of
from twinbeat.sources.records import ROUNDED_ID
from twinbeat.sources.source_settings import Column, EventSource, GridRows, ItemSource, Source
from twinbeat.sources.table import fold
from twinbeat.sources.text import WINDOWS, encoding_of

__all__ = ["Guess", "guess", "guess_column_types", "id_text", "read_pairs", "typed_attributes"]

logger = logging.getLogger(__name__)

_GUARD = r"^'\s*([=+\-@])"
"""The apostrophe that keeps an id in a CSV export from running as a formula."""


@dataclass(frozen=True)
class Guess:
    kind: Kind
    events: EventSource
    items: ItemSource | None
    notes: list[str]
    """What the user should check."""
    types: list[str] = field(default_factory=list)
    """The event types in the log, as written, the most frequent first."""


def guess(
    root: Path,
    events: str,
    items: str | None = None,
    *,
    user: Column | None = None,
    item: Column | None = None,
    time: Column | None = None,
    value: Column | None = None,
    session: Column | None = None,
    type: Column | None = None,
    ordered: bool | None = None,
    kind: Kind | None = None,
    rows: GridRows | None = None,
    unseen: str | None = None,
    items_table: str | None = None,
    items_sheet: str | None = None,
    **options: Any,
) -> Guess:
    """Relative paths start at the workspace `root`.

    `options` are fields of `Source`, such as `time_format`, that need no guessing; None is the same
    as absent. `encoding`, `decimal`, `time_format` and `timezone` hold for the items too.
    """
    notes: list[str] = []
    given = {"user": user, "item": item, "time": time, "value": value, "session": session}
    given["type"] = type
    named = {
        fold(column)
        for column in given.values()
        if isinstance(column, str) and not column.isdecimal()
    }
    if rows:
        if ordered:
            raise SettingsError("A grid's cells have no order. Leave out --ordered.")
        grid = _sample(root, events, options | {"header": True}, ())
        refuse_doubtful_header(grid, rows, options.get("header"))
        notes += _encoding_notes(grid)
        event_source, kind, ids = guess_grid(grid, rows, unseen, given, kind, notes)
    else:
        log = _sample(root, events, options, names.EVENT_COLUMNS | named, item, names.ITEM)
        notes += _encoding_notes(log)
        event_source, kind = guess_events(log, given, kind, unseen, bool(ordered), notes)
        notes += _row_notes(log, event_source.user, event_source.item, event_source.session)
        ids = log[event_source.item or 1]
    types = event_types(root, event_source)
    if items is None:
        return Guess(kind, event_source, None, notes, types)
    shared = {key: options.get(key) for key in ("encoding", "decimal", "time_format", "timezone")}
    shared |= {"table": items_table, "sheet": items_sheet}
    catalogue = _sample(root, items, shared, names.ITEM_COLUMNS, None, names.CATALOGUE_ID)
    if first_row_is_an_item(catalogue, ids):
        catalogue = _sample(root, items, shared | {"header": False}, names.ITEM_COLUMNS)
    notes += _encoding_notes(catalogue)
    item_source = guess_items(catalogue, event_source.item or "item", ids, notes)
    notes += _row_notes(catalogue, item_source.item)
    return Guess(kind, event_source, item_source, notes, types)


def read_pairs(file: Path) -> pl.DataFrame:
    """`user` and `item` of each row. In a file of just two unnamed columns, the user is first."""
    sample = _sample(file.parent, file.name, {}, names.EVENT_COLUMNS)
    user, item = sample.named([*names.USER, *names.SESSION]), sample.named(names.ITEM)
    if not sample.source.header and len(sample.names) - len(sample.partitions) == 2:
        user, item = 1, 2
    if user is None or item is None:
        raise SourceError(f"{file.name} needs columns called user and item.")
    pairs = read_events(file, EventSource(**sample.settings(), user=user, item=item), "clicks")
    if len(faulty := pairs.drop_nulls("fault")):
        record, fault = faulty.select("record", "fault").row(0)
        raise SourceError(
            f"Record {record} of {file.name} is not a user and an item ({fault})."
            + f" {ROUNDED_REMEDY}" * (fault == ROUNDED_ID)
        )
    for note in _row_notes(sample):
        logger.warning(note)
    pairs = pairs.filter(~pl.col("filtered")).select("user", "item")
    is_sheet = format_of(file, sample.source) in ("csv", "xlsx")
    return pairs.select(pl.all().str.replace(_GUARD, "$1")) if is_sheet else pairs


def _row_notes(sample: Sample, *ids: Column | None) -> list[str]:
    notes = [
        f"Rows of {sample.file.name} will be quarantined for their {column!r}. {ROUNDED_REMEDY}"
        for column in dict.fromkeys(ids)
        if column and as_text(sample[column]).str.contains(ROUNDED).any()
    ]
    return notes + [f"The totals at the end of {sample.file.name} are left out."] * sample.has_total


def _encoding_notes(sample: Sample) -> list[str]:
    is_text = format_of(sample.file, sample.source) in ("csv", "jsonl")
    if not is_text or sample.source.encoding or encoding_of(sample.file, None) != WINDOWS:
        return []
    return [f"{sample.file.name} is read as Windows-1252; if it is not, set `encoding`."]


def _sample(
    root: Path,
    path: str,
    options: dict[str, Any],
    common: Collection[str],
    item: Column | None = None,
    item_names: Collection[str] = (),
) -> Sample:
    chosen = {key: option for key, option in options.items() if option is not None}
    try:
        source = Source(name="sample", path=_portable(root, path), **chosen)
    except ValidationError as error:
        problem = error.errors()[0]
        raise SettingsError(f"`{problem['loc'][0]}`: {problem['msg']}") from None
    return take_sample(find_files(root, source), source, common, item, item_names)


def _portable(root: Path, path: str) -> str:
    """Relative inside the workspace, so that the two can move together; else absolute."""
    root, target = root.resolve(), root / Path(path).expanduser()
    target = target.parent.resolve() / target.name if target.name != ".." else target.resolve()
    return (target.relative_to(root) if target.is_relative_to(root) else target).as_posix()
