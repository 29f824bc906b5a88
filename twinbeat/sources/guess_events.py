"""Which column of a log is which, and what kind its values are."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from twinbeat.errors import SettingsError
from twinbeat.schema import Kind
from twinbeat.sources import names
from twinbeat.sources.cells import as_numbers, as_text, is_mostly
from twinbeat.sources.guess_formats import guess_decimal
from twinbeat.sources.guess_grid import GRID_HINT, looks_like_grid
from twinbeat.sources.guess_times import given_times, guess_times, readable_time_format
from twinbeat.sources.guess_types import guess_kind
from twinbeat.sources.sample import Sample
from twinbeat.sources.settings import Column, Condition, EventSource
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


def guess_events(
    sample: Sample, given: Mapping[str, Column | None], kind: Kind | None, notes: list[str]
) -> tuple[EventSource, Kind]:
    columns, times = _columns(sample, given, wants_values=kind != "clicks", notes=notes)
    settings: dict[str, Any] = sample.settings() | columns
    if times:
        settings["time"] = times if times[1:] else times[0]
        settings["time_format"] = readable_time_format(sample, times[0])
    else:
        notes.append("No time column was found; if there is one, give --time.")
    if (value := columns["value"]) is None:
        if kind == "ratings":
            raise sample.unsure("the ratings", "--value")
        return EventSource(**settings), kind or "clicks"

    settings["decimal"] = guess_decimal(sample, [value])
    values = as_numbers(sample[value], settings["decimal"], sample.native_numbers).drop_nulls()
    if values.is_empty() and len(sample[value]):
        raise SettingsError(
            f"Column {value!r} holds no numbers. Give another --value, or --kind clicks."
        )
    kind = kind or guess_kind(values, fold(str(value)))
    if kind == "counts" and (values < 0).any() and fold(str(value)) in ("quantity", "qty"):
        settings["keep"] = [Condition(column=value, at_least=0)]
        notes.append(f"Rows with a negative {value} look like returns; `keep` leaves them out.")
    return EventSource(**settings), kind


def _columns(
    sample: Sample, given: Mapping[str, Column | None], wants_values: bool, notes: list[str]
) -> tuple[dict[str, Column | None], list[Column]]:
    """The column of each role but the time, and the columns of the time."""
    times = given_times(sample, given.get("time"))
    given = {**given, "time": times[0] if times else None}
    columns = {role: sample.chosen(given.get(role), f"--{role}") for role in _NAMES}
    for role, common in _NAMES.items():
        if columns[role] is None and (role != "value" or wants_values):
            columns[role] = sample.named(common, but=columns.values())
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
        and not fold(str(columns[role])).endswith((role, *names.ID_ENDINGS))
    ]
    mostly_unknown = 2 * sum(map(bool, columns.values())) <= len(sample.names) + 1
    if vague and mostly_unknown and looks_like_grid(sample):
        raise _unsure(sample, vague)
    _refuse_doubtful_header(sample, given)
    if columns["user"] == columns["item"]:
        raise SettingsError("--user and --item are the same column.")

    del columns["time"]
    every = map(sample.column_at, range(len(sample.names)))
    spare = [column for column in every if column not in columns.values()]
    times = guess_times(sample, times, spare)
    spare = [column for column in spare if column not in times]
    if (event_id := columns["event_id"]) is not None:
        used = [event_id, *filter(None, columns.values()), *times]
        events = pl.DataFrame({str(n): as_text(sample[column]) for n, column in enumerate(used)})
        if events.drop_nulls("0").unique()["0"].is_duplicated().any():
            spare.append(event_id)
            columns["event_id"] = None
            notes.append(f"Different events share one {event_id}, so it cannot identify them.")
    may_be_value = wants_values and columns["value"] is None and not sample.source.header
    if may_be_value and len(spare) == 1 and is_mostly(sample[spare[0]], r"^-?[\d.,]+$"):
        columns["value"] = spare.pop()
        notes.append(f"Column {columns['value']} is taken for values; if not, give --kind clicks.")
    if spare:
        notes.append(f"Columns of the events that are not used: {', '.join(map(str, spare[:20]))}.")
    return columns, times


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
