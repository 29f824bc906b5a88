"""The rows of totals that reports and spreadsheets end with."""

import re

import polars as pl
from polars import selectors

from twinbeat.sources.cells import as_numbers, known_text
from twinbeat.sources.names import SUMMARY, TOTAL
from twinbeat.sources.table import FileTable, fold, is_unnamed

_MOST_ROWS = 3
_UNITS = "(?i:rows|records|items|products|users)"
_COUNTED = rf" {_UNITS}$"
_FIGURE = rf":\s*\d[\d.,\s]*{_UNITS}?$"


def total_rows(table: FileTable, length: int) -> int:
    """How many of the last rows are a total, or a mean or the like beside one."""
    places = [str(at) for at, name in enumerate(table.names) if name not in table.partitions]
    last = table.rows.slice(max(length - _MOST_ROWS, 1), _MOST_ROWS).select(places)
    plain = selectors.string() | selectors.numeric() | selectors.date() | selectors.datetime()
    words = []
    for row in reversed(list(last.select(plain).collect().iter_slices(1))):
        if (word := _summary_word(row, table)) is None:
            break
        words.append(word)
    return len(words) if any(word in TOTAL for word in words) else 0


def _summary_word(row: pl.DataFrame, table: FileTable) -> str | None:
    """The row's first cell, if it is like Total, only numbers follow, and no other row has it."""
    filled = [text for cells in row if (text := known_text(cells)).count()]
    if filled and filled[0].name == "0" and _has_index(table) and filled[0].item().isdigit():
        del filled[0]
    if not filled or (word := fold(re.sub(_FIGURE, "", label := filled[0].item()))) not in SUMMARY:
        return None
    others = pl.concat(filled)
    others = others.filter(others != label).str.replace(_COUNTED, "")
    if as_numbers(others, ".").fill_null(as_numbers(others, ",")).has_nulls():
        return None
    column = table.rows.select(filled[0].name).collect().to_series()
    return word if (known_text(column) == label).sum() == 1 else None


def _has_index(table: FileTable) -> bool:
    """As a data frame saves it: the first column, and the only one with no name."""
    return [place for place, name in enumerate(table.names) if is_unnamed(name, place)] == [0]


def filter_last(records: pl.DataFrame, count: int) -> pl.DataFrame:
    """Filtered rows are not stored, but are counted."""
    if not count:
        return records
    is_last = pl.col("record") > len(records) - count
    return records.with_columns(
        pl.when(~is_last).then(pl.col("fault", "raw")), filtered=pl.col("filtered") | is_last
    )
