"""Which column of a catalogue is which."""

import polars as pl

from twinbeat.errors import SettingsError
from twinbeat.sources import names
from twinbeat.sources.attributes import DTYPES
from twinbeat.sources.cells import as_text, column_ids
from twinbeat.sources.guess_formats import guess_decimal, time_format_of
from twinbeat.sources.guess_types import guess_column_type
from twinbeat.sources.sample import Sample
from twinbeat.sources.settings import Column, ColumnType, ItemSource
from twinbeat.sources.table import fold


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

    times = {"created": sample.named(names.CREATED), "expires": sample.named(names.EXPIRES)}
    settings = sample.settings() | {"item": item, "title": title}
    found_format = None
    for role, column in times.items():
        if column is None:
            continue
        time_format = found_format or _time_format(sample, column)
        if time_format is None:
            notes.append(f"Column {column!r} of the items holds no times that can be read.")
            continue
        types.pop(str(column), None)
        settings[role] = column
        if time_format != "iso":  # ISO times are read under any format.
            settings["time_format"] = found_format = time_format
    numeric: list[Column] = [name for name, found in types.items() if DTYPES[found] == pl.Float64]
    settings["decimal"] = guess_decimal(sample, numeric)
    return ItemSource(**settings, columns=types)


def first_row_is_an_item(sample: Sample, event_ids: pl.Series) -> bool:
    """Whether the supposed header has no known name, but an id from the log."""
    if not sample.may_lack_header or any(fold(name) in names.ITEM_COLUMNS for name in sample.names):
        return False
    return column_ids(event_ids).is_in(sample.names).any()


def _time_format(sample: Sample, column: Column) -> str | None:
    # A year of publication or a yes-or-no flag would pass for seconds since 1970.
    if (
        as_text(sample[column]).drop_nulls().str.contains(r"^\d{1,4}$").all()
        and sample[column].count()
    ):
        return None
    return time_format_of(sample, column)


def _item_column(
    sample: Sample, event_column: Column, event_ids: pl.Series, notes: list[str]
) -> Column:
    """The column that is named as in the log, or else the one that holds the log's ids."""
    known = column_ids(event_ids).drop_nulls().unique().implode()

    def matches(column: Column) -> int:
        return int(column_ids(as_text(sample[column])).unique().is_in(known).sum())

    same_name = sample.named([fold(event_column)]) if isinstance(event_column, str) else None
    named = [c for name in ("id", *names.ITEM) if (c := sample.named([name])) is not None]
    candidates = named or [sample.column_at(place) for place in range(len(sample.names))]
    item = same_name or max(candidates, key=matches)
    if not matches(item):
        if not (same_name or named):
            raise SettingsError(
                f"No column of {sample.source.path} holds the item ids of the events. "
                "Check --items and --item, or write the [[items]] table by hand."
            )
        notes.append(f"No id in column {item!r} of the items was seen in the events.")
    return item
