"""Which column of a log is which, and what kind its values are."""

import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.data.kinds import Kind
from twinbeat.sources import names
from twinbeat.sources.cells import as_text, is_mostly, known_text
from twinbeat.sources.guessing.grid_layout import GRID_HINT, looks_like_grid
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.guessing.spellings import is_among, untyped
from twinbeat.sources.guessing.time_columns import (
    given_times,
    guess_times,
    lone_date,
    readable_time_format,
)
from twinbeat.sources.guessing.value_kinds import guess_values
from twinbeat.sources.source_settings import Column, EventSource
from twinbeat.sources.table import fold

_NAMES = {
    "item": names.ITEM,
    "user": names.USER,
    "session": names.SESSION,
    "time": names.TIME,
    "value": names.VALUE,
    "type": names.TYPE,
    "event_id": names.EVENT_ID,
}
_FEW_ROWS = 0.05
_FEW_TYPES = 12


def guess_events(
    sample: Sample,
    given: Mapping[str, Column | None],
    kind: Kind | None,
    unseen: str | None,
    ordered: bool,
    notes: list[str],
) -> tuple[EventSource, Kind]:
    columns, times = _columns(sample, given, wants_values=kind != "clicks", notes=notes)
    if not (times or ordered):
        times = lone_date(sample, _spare(sample, columns), _owners(columns), notes)
    if spare := [column for column in _spare(sample, columns) if column not in times]:
        notes.append(f"Columns of the events that are not used: {', '.join(map(str, spare[:20]))}.")
    settings: dict[str, Any] = sample.settings() | columns | {"ordered": ordered}
    if times and ordered:
        raise SettingsError(
            f"--ordered is for rows without a time, and column {times[0]!r} has their times. "
            "Leave it out."
        )
    if times:
        settings["time"] = times if times[1:] else times[0]
        settings["time_format"] = readable_time_format(sample, times[0])
    elif not ordered:
        notes.append(
            "No time column was found; if there is one, give --time. "
            "If the rows are in the order of the events, give --ordered."
        )
    if (value := columns["value"]) is None:
        if kind == "ratings":
            raise sample.unsure("the ratings", "--value")
        if unseen is not None:
            raise SettingsError("--unseen needs a --value column, or a grid and its --rows.")
        return EventSource(**settings), kind or "clicks"
    of_values, kind = guess_values(sample, value, kind, unseen, notes)
    return EventSource(**settings | of_values), kind


def _columns(
    sample: Sample, given: Mapping[str, Column | None], wants_values: bool, notes: list[str]
) -> tuple[dict[str, Column | None], list[Column]]:
    """The column of each role but the time, and the columns of the time."""
    times = given_times(sample, given.get("time"))
    given = {**given, "time": times[0] if times else None}
    columns = _named_columns(sample, given, wants_values, notes)
    if columns["user"] is None and columns["session"] is not None:
        columns["user"] = columns["session"]
        notes.append(
            "No user column was found, so each session is a user; if there is one, give --user."
        )
    if missing := [role for role in ("user", "item") if columns[role] is None]:
        raise _unsure(sample, missing)
    # A grid's column may be called Book or Guest, which alone does not make it a column of ids.
    vague = [
        role
        for role in ("user", "item")
        if given.get(role) is None
        and columns[role] != sample.column_at(0)
        and not fold(untyped(str(columns[role]))).endswith((role, *names.ID_ENDINGS, *names.CODES))
    ]
    mostly_unknown = 2 * sum(map(bool, columns.values())) <= len(sample.names) + 1
    if vague and mostly_unknown and looks_like_grid(sample):
        raise _unsure(sample, vague)
    _refuse_doubtful_header(sample, given)
    if columns["user"] == columns["item"]:
        raise SettingsError("--user and --item are the same column.")

    del columns["time"]
    spare = _spare(sample, columns)
    times = guess_times(sample, times, spare, _owners(columns))
    spare = [column for column in spare if column not in times]
    if (event_id := columns["event_id"]) is not None:
        used = [event_id, *filter(None, columns.values()), *times]
        events = pl.DataFrame({str(n): as_text(sample[column]) for n, column in enumerate(used)})
        if events.drop_nulls("0").unique()["0"].is_duplicated().any():
            columns["event_id"] = None
            notes.append(f"Different events share one {event_id}, so it cannot identify them.")
    may_be_value = wants_values and columns["value"] is None and not sample.source.header
    if may_be_value and len(spare) == 1 and is_mostly(sample[spare[0]], r"^-?[\d.,]+$"):
        columns["value"] = spare.pop()
        notes.append(f"Column {columns['value']} is taken for values; if not, give --kind clicks.")
    return columns, times


def _spare(sample: Sample, columns: Mapping[str, Column | None]) -> list[Column]:
    every = map(sample.column_at, range(len(sample.names)))
    return [one for one in every if one not in sample.nested and one not in columns.values()]


def _owners(columns: Mapping[str, Column | None]) -> list[Column]:
    return [column for role in ("user", "item") if (column := columns[role])]


def _named_columns(
    sample: Sample, given: Mapping[str, Column | None], wants_values: bool, notes: list[str]
) -> dict[str, Column | None]:
    """What the user chose for each role, or else the column with a usual name."""
    columns = {
        role: sample.field_of(
            sample.chosen(given.get(role), f"--{role}"), [*common, "id"], f"--{role}"
        )
        for role, common in _NAMES.items()
    }
    for role in ("item", "user", "time", "type", "event_id"):
        columns[role] = columns[role] or sample.named(_NAMES[role], but=columns.values())
    columns["item"] = columns["item"] or sample.named([f"{name}s" for name in names.ITEM])
    vague = (
        column for column in sample.all_named(names.VAGUE_TYPE) if _has_few_words(sample[column])
    )
    columns["type"] = columns["type"] or next((c for c in vague if c not in columns.values()), None)
    for role in ("session", "value") if wants_values else ("session",):
        for column in sample.all_named(_NAMES[role]):
            if columns[role] is not None or column in columns.values():
                continue
            if _only_some_events_fill(sample, column, columns):
                notes.append(f"Only some events have a {column}; to use it anyway, give --{role}.")
            else:
                columns[role] = column
    return columns


def _has_few_words(cells: pl.Series) -> bool:
    distinct = known_text(cells).drop_nulls().n_unique()
    return 0 < distinct <= _FEW_TYPES and is_mostly(cells, r"^\p{L}[\w-]*$")


def _only_some_events_fill(
    sample: Sample, column: Column, columns: Mapping[str, Column | None]
) -> bool:
    """As purchases alone have an order's id, or plays alone a value."""
    filled = known_text(sample[column]).is_not_null().alias("filled")
    if (types := columns["type"]) is not None:
        rows = pl.DataFrame([filled, as_text(sample[types]).alias("type")])
        unfilled = rows.drop_nulls().filter(pl.col("filled").mean().over("type") < _FEW_ROWS)
        return len(unfilled) > _FEW_ROWS * len(rows)
    # With no types to go by, only an order's id is doubted: a session may be for visitors alone.
    is_order = is_among(column, names.SESSION) and not re.search("session|visit", fold(str(column)))
    return is_order and columns["user"] is not None and filled.sum() < len(filled) / 2


def _refuse_doubtful_header(sample: Sample, given: Mapping[str, Column | None]) -> None:
    """Unknown words above other words, which the user calls by position, may be the first event."""
    if "header" in sample.source.model_fields_set or not sample.may_lack_header:
        return
    by_position = all(str(given.get(role)).isdecimal() for role in ("user", "item"))
    is_known = any(fold(name) in names.EVENT_COLUMNS for name in sample.names)
    if by_position and not is_known and not any(is_mostly(c, r"\d") for c in sample.cells):
        raise SettingsError(
            f"Cannot tell whether the first row of {sample.source.path} names its columns. "
            "Give --header or --no-header."
        )


def _unsure(sample: Sample, roles: list[str]) -> SettingsError:
    error = sample.unsure(
        " and ".join(f"the {role}" for role in roles), " and ".join(f"--{role}" for role in roles)
    )
    return SettingsError(f"{error} {GRID_HINT}") if looks_like_grid(sample) else error
