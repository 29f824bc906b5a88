"""Which column of a catalogue is which."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.sources import names
from twinbeat.sources.attributes import DTYPES
from twinbeat.sources.cells import as_text, column_ids, known_text, only
from twinbeat.sources.guessing.column_types import guess_column_type
from twinbeat.sources.guessing.notation import guess_decimal, time_format_of
from twinbeat.sources.guessing.sample import Sample
from twinbeat.sources.guessing.spellings import is_code_name
from twinbeat.sources.no_date import means_no_date
from twinbeat.sources.source_settings import Column, ColumnType, ItemSource
from twinbeat.sources.table import fold
from twinbeat.sources.times import as_times


def guess_items(
    sample: Sample, event_column: Column, event_ids: pl.Series, notes: list[str]
) -> ItemSource:
    """`event_ids` are items from the log, where they stand in `event_column`."""
    item = _item_column(sample, event_column, event_ids, notes)
    title = sample.named(names.TITLE)
    types: dict[str, ColumnType] = {}
    for place, (name, cells) in enumerate(zip(sample.names, sample.cells, strict=True)):
        key = sample.column_at(place)
        is_usable = key != item and (isinstance(key, str) or not sample.source.header)
        if is_usable and (found := guess_column_type(name, cells)):
            types[name] = found
    if title is None:
        texts = [name for name, found in types.items() if found == "text"]
        title = sample.chosen(texts[0], "title") if texts else None

    settings = sample.settings() | {"item": item, "title": title}
    for role, (column, time_format) in _time_columns(sample, notes).items():
        types.pop(str(column), None)
        settings[role] = column
        if time_format != "iso":  # ISO times are read under any format.
            settings["time_format"] = time_format
    numeric: list[Column] = [name for name, found in types.items() if DTYPES[found] == pl.Float64]
    settings["decimal"] = guess_decimal(sample, numeric)
    return ItemSource(**settings, columns=types)


def first_row_is_an_item(sample: Sample, event_ids: pl.Series) -> bool:
    """Whether the supposed header has no known name, but an id from the log."""
    if not sample.may_lack_header or any(fold(name) in names.ITEM_COLUMNS for name in sample.names):
        return False
    return column_ids(event_ids).is_in(sample.names).any()


def _time_columns(sample: Sample, notes: list[str]) -> dict[str, tuple[Column, str]]:
    """`created` and `expires`, each with its format. A source has one format besides ISO."""
    found: dict[str, tuple[Column, str]] = {}
    settled = None
    for role, common in (("created", names.CREATED), ("expires", names.EXPIRES)):
        # A column that is filled is better than a blank one with a surer name.
        for column in sorted(sample.all_named(common), key=lambda one: not sample[one].count()):
            if time_format := settled or _time_format(sample, column):
                found[role] = column, time_format
                settled = None if time_format == "iso" else time_format
                break
            notes.append(f"Column {column!r} of the items holds no times that can be read.")
    if "created" not in found and (released := sample.named(names.RELEASED)):
        with suppress(SettingsError):  # It is not worth a question.
            time_format, dates = settled or _time_format(sample, released), _dates(sample[released])
            if time_format and as_times(dates, time_format).count() == dates.count():
                found["created"] = released, time_format
    return found


def _time_format(sample: Sample, column: Column) -> str | None:
    # A year of publication or a yes-or-no flag would pass for seconds since 1970.
    written = as_text(sample[column]).drop_nulls()
    if len(written) and written.str.contains(r"^\d{1,4}$").all():
        return None
    dates = replace(sample, names=[str(column)], cells=[_dates(sample[column])])
    return time_format_of(dates, str(column))


def _dates(cells: pl.Series) -> pl.Series:
    """As text, without the marks for no date, which show nothing of the format."""
    text = known_text(cells)
    return only(text, ~pl.select(means_no_date(pl.lit(text), pl.lit(as_times(text)))).to_series())


def _item_column(
    sample: Sample, event_column: Column, event_ids: pl.Series, notes: list[str]
) -> Column:
    """The column that is named as in the log, or else the one that holds the log's ids."""
    known = column_ids(event_ids).drop_nulls().unique().implode()

    def matches(column: Column) -> int:
        return int(column_ids(as_text(sample[column])).unique().is_in(known).sum())

    same_name = sample.named([fold(event_column)]) if isinstance(event_column, str) else None
    named = sample.all_named(names.CATALOGUE_ID)
    every = [c for c in map(sample.column_at, range(len(sample.names))) if c not in sample.nested]
    item = same_name or max(named or every or [1], key=matches)
    if not matches(item) and (codes := [c for c in every if is_code_name(str(c))]):
        item = max([item, *codes], key=matches)  # A shop's log may go by `Variant SKU`.
    if not matches(item):
        if not (same_name or named):
            raise SettingsError(
                f"No column of {sample.source.path} holds the item ids of the events. "
                "Check --items and --item, or write the [[items]] table by hand."
            )
        notes.append(f"No id in column {item!r} of the items was seen in the events.")
    return item
