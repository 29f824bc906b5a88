"""A table of user attributes. It is read like a catalogue, for one analysis, and never stored."""

from pathlib import Path

import polars as pl

from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.pipeline.analysis_settings import UserSource
from twinbeat.sources import names
from twinbeat.sources.attributes import attribute_schema
from twinbeat.sources.cells import as_text
from twinbeat.sources.files import find_files
from twinbeat.sources.guessing.column_types import guess_column_type
from twinbeat.sources.guessing.notation import guess_decimal
from twinbeat.sources.guessing.sample import Sample, take_sample
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import Column, ColumnType, ItemSource, Source

Attributes = tuple[pl.DataFrame, dict[str, str]]
"""A row for each position, and how each column is meant."""


def read_user_table(root: Path, source: UserSource, user_ids: pl.Series) -> Attributes:
    """Of two rows for one user, the later counts. No message quotes an id."""
    files = find_files(root, source)
    layout = Source(**source.model_dump(exclude={"user", "columns"}))
    sample = take_sample(files, layout, {*names.USER, "id"})
    user = sample.chosen(source.user, "`analysis.users.user`") or _id_column(sample, user_ids)
    types = source.columns or _guess_types(sample, user)
    numeric: list[Column] = [name for name, found in types.items() if found == "number"]
    options = sample.settings() | {"decimal": source.decimal or guess_decimal(sample, numeric)}
    catalogue = ItemSource(**options, item=user, columns=types)
    rows = pl.concat(_records(file, catalogue) for file in files).unique("item", keep="last")
    found = pl.DataFrame({"item": user_ids}).join(rows, "item", "left", maintain_order="left")
    if not (types and found["attributes"].count()):
        raise SettingsError(
            f"{source.path} needs a column with the user ids of the events, and an attribute "
            "beside it. If it has them, set `user` and `columns` in [analysis.users]."
        )
    decoded = found["attributes"].str.json_decode(pl.Struct(attribute_schema(types)))
    return decoded.struct.unnest(), dict(types)


def _id_column(sample: Sample, user_ids: pl.Series) -> Column:
    """The one that is named so, or else the one that holds the most ids."""
    known = user_ids.drop_nulls().implode()
    return sample.named(names.USER) or max(
        map(sample.column_at, range(len(sample.names))),
        key=lambda column: int(as_text(sample[column]).unique().is_in(known).sum()),
    )


def _guess_types(sample: Sample, user: Column) -> dict[str, ColumnType]:
    return {
        name: found
        for place, (name, cells) in enumerate(zip(sample.names, sample.cells, strict=True))
        if user not in (name, place + 1) and (found := guess_column_type(name, cells))
    }


def _records(file: Path, source: ItemSource) -> pl.DataFrame:
    records = read_items(file, source).filter(~pl.col("filtered"))
    if len(faulty := records.drop_nulls("fault")):
        record, fault = faulty.select("record", "fault").row(0)
        raise SourceError(f"Record {record} of {file.name} cannot be read: {fault}. Correct it.")
    return records.select("item", "attributes")
