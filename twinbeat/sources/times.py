"""Cells as times: naive UTC, in microseconds. What cannot be read becomes null."""

from datetime import datetime
from itertools import product

import polars as pl

from twinbeat.sources.cells import as_numbers, as_text, known_text, only

TIME = pl.Datetime("us")
TICKS_A_SECOND = {"epoch-s": 1, "epoch-ms": 10**3, "epoch-us": 10**6, "epoch-ns": 10**9}
SPREADSHEET_DAY_OF_1970 = 25_569

_SPREADSHEET_NO_DAY = r"^(?:1899-12-3[01]|1904-01-01)[ T]"
"""A workbook's times of day come with the first day of its calendar."""

_EARLIEST, _LATEST = datetime(1000, 1, 1), datetime(9999, 12, 31, 23, 59, 59, 999_999)
_CLOCKS = (
    " %H:%M:%S",
    " %H:%M:%S%.f",
    "",
    " %H:%M",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
    " %I:%M:%S%.f %p",
    " %I:%M %p",
)
_UNMISTAKABLE_DATES = ("%Y-%m-%d", "%d-%B-%Y", "%B-%d-%Y", "%d-%B-%y")
_DATES = {"day-first": ("%d-%m-%Y", "%d-%m-%y"), "month-first": ("%m-%d-%Y", "%m-%d-%y")}


def as_times(cells: pl.Series, time_format: str = "iso", timezone: str = "UTC") -> pl.Series:
    """Typed times, ISO text and dates that name their month are read under any `time_format`."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return _to_utc(cells.cast(TIME) if cells.dtype == pl.Date else cells, timezone)
    if time_format in TICKS_A_SECOND:
        times = _from_epoch(cells, TICKS_A_SECOND[time_format])
    elif time_format == "spreadsheet-days":
        seconds = (as_numbers(cells) - SPREADSHEET_DAY_OF_1970) * 86_400
        times = _to_utc(_from_epoch(seconds.round(), 1), timezone)
    elif "%" in time_format:
        times = _parse(as_text(cells), time_format, timezone)
    else:
        times = _like_the_first(as_text(cells), time_format, timezone)
    unread = (times.is_null() & cells.is_not_null()).arg_true()
    if unread.is_empty():
        return times
    dates = (*_DATES.get(time_format, ()), *_UNMISTAKABLE_DATES)
    patterns = [date + clock for date in dates for clock in _CLOCKS]
    text = as_text(cells.gather(unread))
    distinct = text.drop_nulls().unique()
    found = _first_reading(_respelt(distinct), patterns, timezone)
    return times.scatter(
        unread, text.replace_strict(distinct, found, default=None, return_dtype=TIME)
    )


def as_times_of_parts(parts: pl.Series, time_format: str, timezone: str) -> pl.Series:
    """From a struct of a date, written in `time_format`, and the pieces of its time of day."""
    dates, *pieces = parts.struct.unnest()
    days = as_times(dates, time_format)
    days = only(days, days == days.dt.truncate("1d"))  # Two clocks cannot both be right.
    clock = pl.select(pl.concat_str(map(as_clocks, pieces), separator=" ", ignore_nulls=True))
    return as_times(days.dt.date().cast(pl.String) + " " + clock.to_series(), "iso", timezone)


def as_clocks(cells: pl.Series) -> pl.Series:
    """Times of day, as text."""
    if cells.dtype == pl.Time:
        return cells.dt.to_string("%H:%M:%S%.f")
    return known_text(cells).str.replace(_SPREADSHEET_NO_DAY, "")


def _from_epoch(cells: pl.Series, ticks_a_second: int) -> pl.Series:
    ticks = as_numbers(cells)
    # Seconds read as a finer unit would pass for a day in January 1970.
    earliest = -1e10 if ticks_a_second == 1 else 1e8 * ticks_a_second
    ticks = only(ticks, ticks.is_between(earliest, 2.5e11 * ticks_a_second))
    return (ticks * (10**6 / ticks_a_second)).round().cast(pl.Int64).cast(TIME)


def _respelt(text: pl.Series) -> pl.Series:
    """With dashes within the date, one space before the clock, and no weekday or zone name."""
    part = r"(\d+|[A-Za-z]+)(?:st|nd|rd|th)?"
    return (
        text.str.replace_all(r"\s+", " ")
        .str.replace(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", "")
        .str.replace(r"(?i) ?(?:UTC|GMT)$", "Z")
        .str.replace(r"^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)", "$1-$2-$3 $4:$5:$6")
        .str.replace(rf"^{part}[-/. ]+{part}[-/., ]+(\d+)(?:T|,? (?:at )?|:|$)", "$1-$2-$3 ")
        .str.replace(r"(:\d\d),(\d)", "$1.$2")
        .str.strip_chars_end()
    )


def _like_the_first(text: pl.Series, time_format: str, timezone: str) -> pl.Series:
    """One quick pass with the pattern of the first cell, which is most often that of all."""
    first = text.drop_nulls().head(1)
    separator = first.str.extract("([-/.])").fill_null("-").first() or "-"
    dates = ["%Y-%m-%d", *_DATES.get(time_format, ())[:1]]
    for date, clock in product(dates, _CLOCKS):
        pattern = date.replace("-", str(separator)) + clock
        if first.str.contains(r"\dT").any():
            pattern = pattern.replace(" ", "T", 1)
        if _parse(first, pattern, timezone).count():
            return _parse(text, pattern, timezone)
    return text.clear(len(text)).cast(TIME)


def _first_reading(text: pl.Series, patterns: list[str], timezone: str) -> pl.Series:
    """Each cell by the first pattern that fits it."""
    times = text.clear(len(text)).cast(TIME)
    for pattern in patterns:
        unread = (times.is_null() & text.is_not_null()).arg_true()
        if unread.is_empty():
            break
        times = times.scatter(unread, _parse(text.gather(unread), pattern, timezone))
    return times


def _parse(text: pl.Series, pattern: str, timezone: str) -> pl.Series:
    times = _to_utc(
        text.str.to_datetime(pattern, time_unit="us", strict=False, cache=False), timezone
    )
    return only(times, times.is_between(_EARLIEST, _LATEST))  # %Y takes "24" for the year 24.


def _to_utc(times: pl.Series, timezone: str) -> pl.Series:
    if getattr(times.dtype, "time_zone", None) is None and timezone != "UTC":
        times = times.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null")
    return times.dt.epoch("us").cast(TIME)
