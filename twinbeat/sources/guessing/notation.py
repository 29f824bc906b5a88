"""How times and numbers are written. What could be read in two ways is an error."""

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.sources.cells import as_numbers, known_text
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.source_settings import Column, DecimalMark
from twinbeat.sources.times import TICKS_A_SECOND, as_times

_SURE_POINT = r"\.(?:\d{1,2}|\d{4,})$|^(?:0|\d{4,})?\.\d+$|,\d{3}[,.]\d"
_SURE_COMMA = r",(?:\d{1,2}|\d{4,})$|^(?:0|\d{4,})?,\d+$|\.\d{3}[.,]\d"
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def time_format_of(sample: Sample, column: Column) -> str | None:
    """The user's, unless it reads no cell here, and so was meant for the other source."""
    cells, given = sample[column], sample.source.time_format
    if "time_format" not in sample.source.model_fields_set:
        return guess_time_format(cells, column)
    if as_times(cells, given).count() or not known_text(cells).count():
        return given
    return guess_time_format(cells, column)


def guess_time_format(cells: pl.Series, column: Column) -> str | None:
    """None if these are not times."""
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return "iso"
    text = known_text(cells).drop_nulls().unique(maintain_order=True)
    if text.is_empty():
        return "iso"
    numbers = as_numbers(text).drop_nulls()
    if len(numbers) > len(text) / 2:
        return _format_of_numbers(text, numbers)
    if as_times(text).count() == len(text):
        return "iso"
    iso, days, months = (
        as_times(text, name).count() for name in ("iso", "day-first", "month-first")
    )
    if max(days, months) < len(text) / 2:
        return None
    if iso == days == months:
        return "iso"
    # A few stray cells must not decide for the rest.
    only_days, only_months = (
        (as_times(text, one).is_not_null() & as_times(text, other).is_null()).sum()
        for one, other in (("day-first", "month-first"), ("month-first", "day-first"))
    )
    year_may_lead = text.str.contains(r"^\d\d-\d\d-\d\d\b").any()
    if max(only_days, only_months) <= 20 * min(only_days, only_months) or year_may_lead:
        example = text.filter(as_times(text).is_null())[0]
        raise SettingsError(
            f"Dates like {example!r} in column {column!r} can be read in more than one way. Set "
            "`time_format` (--time-format) to day-first, month-first or a strftime pattern."
        )
    return "day-first" if days > months else "month-first"


def _format_of_numbers(text: pl.Series, numbers: pl.Series) -> str:
    middle = numbers.sort()[len(numbers) // 2]
    digits = f"{middle:.0f}"
    pattern = _COMPACT.get(len(digits)) if digits.startswith(("19", "20")) else None
    if pattern and as_times(text, pattern).count() > len(text) / 2:
        return pattern
    if 30_000 < middle < 60_000:
        return "spreadsheet-days"
    return next(
        (name for name, ticks in TICKS_A_SECOND.items() if middle < 1e11 * ticks), "epoch-ns"
    )


def guess_decimal(sample: Sample, columns: list[Column]) -> DecimalMark | None:
    """The mark that these columns show, or None if their numbers are plain."""
    if sample.source.decimal is not None:
        return sample.source.decimal
    texts = [sample[column] for column in columns if sample[column].dtype == pl.String]
    text = pl.concat([pl.Series(dtype=pl.String), *texts]).str.replace_all(r"[\s\p{Sc}+'-]", "")
    text = text.filter(text.str.contains(r"^[\d.,]*\d$"))
    points, commas = (text.str.contains(sure).sum() for sure in (_SURE_POINT, _SURE_COMMA))
    with_comma = text.filter(text.str.contains(",", literal=True))
    if commas > points or (commas and sample.native_numbers):
        return ","
    if points:
        return "." if len(with_comma) else None
    trusts_points = sample.source.delimiter == ","  # Such a file has no decimal commas.
    doubtful = with_comma if trusts_points else text.filter(text.str.contains("[.,]"))
    if len(doubtful):
        raise SettingsError(
            f"A number like {doubtful[0]!r} in {sample.source.path} can be read in two ways. "
            'Set `decimal` (--decimal) to the decimal mark, "." or ",".'
        )
    return None
