"""The dates that programs write in a catalogue where they have none."""

from datetime import datetime, timedelta

import polars as pl

_ZERO_DAYS = (
    datetime(1000, 1, 1),  # MySQL's earliest
    datetime(1601, 1, 1),  # Windows
    datetime(1753, 1, 1),  # SQL Server's earliest
    datetime(1899, 12, 30),  # Spreadsheets
    datetime(1900, 1, 1),
    datetime(1901, 12, 14),  # The least 32-bit time
    datetime(1904, 1, 1),
    datetime(1970, 1, 1),
)
_ANY_ZONE = timedelta(days=1)
_NEVER = datetime(2999, 1, 1)
_UNPARSED = "|".join(
    (
        r"^(?:0000|0001|9999)[-/.]?\d\d?[-/.]?\d\d?(?:\D|0{6}$|235959$|$)",
        r"^\d\d?[-/.]\w{1,3}[-/.](?:0000|0001|9999)\b|^0?1/0?0/1900\b",
        r"^(?:0+|-1)(?:[.,]0+)?$",
        r"^(?:-6213559|25340[12])\d{4,}",  # The years 1 and 9999, since 1970.
        r"^2958465(?:[.,]\d+)?$",  # The last day in a spreadsheet.
        r"^(?i:[+-]?infinity|never)$",
    )
)
"""These may fit no time format, or lie outside the years that are read."""


def means_no_date(text: pl.Expr, times: pl.Expr) -> pl.Expr:
    """From a cell's text, which is null for a blank, and the time that was read from it."""
    near = (times.is_between(day - _ANY_ZONE, day + _ANY_ZONE) for day in _ZERO_DAYS)
    is_marked = pl.any_horizontal(
        text.is_null(), text.str.contains(_UNPARSED), times >= _NEVER, *near
    )
    return is_marked.fill_null(False)
