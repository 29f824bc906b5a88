"""Which columns of a log hold its times."""

import re
from math import inf
from time import time

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.sources import names
from twinbeat.sources.cells import as_numbers, as_text, is_mostly, known_text, only
from twinbeat.sources.guessing.notation import time_format_of
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.guessing.spellings import spellings, words_of
from twinbeat.sources.source_settings import Column
from twinbeat.sources.table import fold, places_of
from twinbeat.sources.times import TICKS_A_SECOND, as_clocks, as_times

_TIME = r"^(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[7-9]\d{8}$|1\d{9}(?:\d{3}|\.\d+)?$)"
_CLOCK = r"^\d\d?:\d\d"
_TIME_OF_DAY = r"^(?:[01]?\d|2[0-3]):\d\d"
_AFTER_CLOCK = r"^(?i:[AP]M|UTC|GMT|Z|[+-]\d\d:?\d\d)$"
_TOO_SMALL = r"^\d{1,6}(?:[.,]\d+)?$"
"""To be a whole time, where another column has the date."""
_COMPACT_DAY = r"^20\d{6}$"
_YEAR_2001 = 978_307_200
_ENOUGH_REPEATS = 20


def given_times(sample: Sample, given: Column | None) -> list[Column]:
    """`--time` may name several columns, with commas between."""
    is_list = isinstance(given, str) and "," in given and not places_of(given, sample.names)
    parts = [part.strip() for part in str(given).split(",")] if is_list else [given]
    return [column for part in parts if (column := sample.chosen(part, "--time"))]


def guess_times(
    sample: Sample, given: list[Column], spare: list[Column], owners: list[Column]
) -> list[Column]:
    """No column, one, or a date's and then those of its time of day.

    `owners` are the columns of the user and the item.
    """
    if len(given) > 1:
        return given
    named = [column for name in names.TIME if (column := sample.named([name])) in spare]
    found = [*given, *named]
    if all(_holds(sample, column, _CLOCK) for column in found):
        found += [column for column in spare if _may_hold_times(sample, column, owners)]
    filled = [column for column in found if as_clocks(sample[column]).count()]
    dates = [column for column in filled if not _holds(sample, column, f"{_CLOCK}|{_TOO_SMALL}")]
    dates = [date for date in dates if date == filled[0] or _holds(sample, date, r"\d")]
    if given and not _holds(sample, given[0], _CLOCK):
        dates = given
    if any(_holds(sample, column, _CLOCK) for column in filled):  # Its date may be a day's number.
        dates += [column for column in filled if fold(str(column)).endswith(names.DATE_ENDINGS)]
    if not dates:
        return found[:1]
    date = dates[0]
    clocks = [*given, *(column for column in spare if _belongs_to(column, date))]
    clock = next((column for column in clocks if _holds(sample, column, _TIME_OF_DAY)), None)
    if clock is None or clock == date or not _are_days(sample, date):
        return [date]
    parts = [date, clock]
    for place in range(places_of(clock, sample.names)[0] + 1, len(sample.names)):
        if not _holds(sample, column := sample.column_at(place), _AFTER_CLOCK):
            break
        parts.append(column)
    return parts


def lone_date(
    sample: Sample, spare: list[Column], owners: list[Column], notes: list[str]
) -> list[Column]:
    """The time's columns, if just one `spare` column is full of dates, whatever its name."""
    dates = [
        column
        for column in spare
        if _is_full_of_dates(sample[column], str(column))
        and not _describes_owner(sample, column, owners, _ENOUGH_REPEATS)
    ]
    if len(dates) != 1:
        return []
    notes.append(f"Column {dates[0]} is taken for the time; if it is not, remove `time`.")
    return guess_times(sample, dates, spare, owners)


def _is_full_of_dates(cells: pl.Series, name: str) -> bool:
    cells = cells.gather_every(len(cells) // 1_000 + 1)
    text, most = known_text(cells), 0.95 * len(cells)
    if as_numbers(text).count() > most:
        if {*names.ID_ENDINGS, *names.CODES, "phone"} & set(words_of(name)):
            return False
        seconds = (as_numbers(text) / ticks for ticks in TICKS_A_SECOND.values())
        is_epoch = any(one.is_between(_YEAR_2001, time() + 86_400).sum() > most for one in seconds)
        return (
            is_epoch
            or as_times(only(text, text.str.contains(_COMPACT_DAY)), "%Y%m%d").count() > most
        )
    dated = only(text, text.str.contains(r"\d{4}|/"))  # Unlike the version 1.2.10.
    return any(as_times(dated, order).count() > most for order in ("day-first", "month-first"))


def _describes_owner(sample: Sample, column: Column, owners: list[Column], repeats: float) -> bool:
    """Whether each user, or each item, has just one date.

    Unless the column's name suggests so too, it takes so many `repeats` of ids to show it.
    """
    is_suspect = bool(re.search(names.NOT_EVENT_TIME, fold(str(column))))
    dates = as_text(sample[column])
    if not is_suspect and (column in sample.partitions or dates.n_unique() == 1):
        return False
    for owner in owners:
        rows = pl.DataFrame({"id": as_text(sample[owner]), "date": dates})
        distinct = rows["id"].n_unique()
        if rows.n_unique() == distinct and (is_suspect or len(rows) - distinct >= repeats):
            return True
    return False


def readable_time_format(sample: Sample, column: Column) -> str:
    time_format = time_format_of(sample, column)
    if time_format is None:
        example = as_clocks(sample[column]).drop_nulls()[0]
        raise SettingsError(
            f"Cannot read times like {example!r} in column {column!r}. Set `time_format` "
            "(--time-format) to a strftime pattern, or give another --time."
        )
    return time_format


def _holds(sample: Sample, column: Column, pattern: str) -> bool:
    return is_mostly(as_clocks(sample[column]), pattern)


def _may_hold_times(sample: Sample, column: Column, owners: list[Column]) -> bool:
    is_named = any(name.endswith(names.TIME_ENDINGS) for name in spellings(str(column)))
    if isinstance(column, str) and not is_named:
        return False  # A birthday or a long id is no event time.
    return _holds(sample, column, _TIME) and not _describes_owner(sample, column, owners, inf)


def _belongs_to(clock: Column, date: Column) -> bool:
    """By its name or place, since a track's length looks like a time of day too."""
    if isinstance(clock, int):
        return clock - 1 == date
    stems = {fold(str(date)).removesuffix(ending) for ending in names.DATE_ENDINGS}
    name = re.sub(r"^(?:start|local|event|utc)|(?:local|utc|gmt)$", "", fold(clock))
    return any(stem + word in (name, fold(clock)) for stem in ("", *stems) for word in names.CLOCK)


def _are_days(sample: Sample, column: Column) -> bool:
    times = as_times(sample[column], readable_time_format(sample, column)).drop_nulls()
    return (times == times.dt.truncate("1d")).sum() > 0.9 * len(times)
