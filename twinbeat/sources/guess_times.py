"""Which columns of a log hold its times."""

import re

from twinbeat.errors import SettingsError
from twinbeat.sources import names
from twinbeat.sources.cells import is_mostly
from twinbeat.sources.guess_formats import time_format_of
from twinbeat.sources.sample import Sample
from twinbeat.sources.settings import Column
from twinbeat.sources.table import fold, places_of
from twinbeat.sources.times import as_clocks, as_times

_TIME = r"^(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|[7-9]\d{8}$|1\d{9}(?:\d{3}|\.\d+)?$)"
_CLOCK = r"^\d\d?:\d\d"
_TIME_OF_DAY = r"^(?:[01]?\d|2[0-3]):\d\d"
_AFTER_CLOCK = r"^(?i:[AP]M|UTC|GMT|Z|[+-]\d\d:?\d\d)$"
_TOO_SMALL = r"^\d{1,6}(?:[.,]\d+)?$"
"""To be a whole time, where another column has the date."""


def given_times(sample: Sample, given: Column | None) -> list[Column]:
    """`--time` may name several columns, with commas between."""
    is_list = isinstance(given, str) and "," in given and not places_of(given, sample.names)
    parts = [part.strip() for part in str(given).split(",")] if is_list else [given]
    return [column for part in parts if (column := sample.chosen(part, "--time"))]


def guess_times(sample: Sample, given: list[Column], spare: list[Column]) -> list[Column]:
    """No column, one, or a date's and then those of its time of day."""
    if len(given) > 1:
        return given
    named = [column for name in names.TIME if (column := sample.named([name])) in spare]
    found = [*given, *named]
    if all(_holds(sample, column, _CLOCK) for column in found):
        found += [column for column in spare if _may_hold_times(sample, column)]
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


def _may_hold_times(sample: Sample, column: Column) -> bool:
    if isinstance(column, str) and not fold(column).endswith(names.TIME_ENDINGS):
        return False  # A birthday or a long id is no event time.
    return _holds(sample, column, _TIME)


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
