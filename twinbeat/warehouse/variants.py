"""Merging the rows of one item, which may be its variants or a log of its changes."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from twinbeat.sources.formats import reading
from twinbeat.sources.item_files import attribute_schema
from twinbeat.sources.records import Records
from twinbeat.sources.source_settings import ItemSource
from twinbeat.sources.table import fold
from twinbeat.warehouse.conditions import Outcome, outcome_of

_VARIANT = re.compile(
    r"(variant|variation|product|item)?"
    r"(size|colou?r|flavou?r|sku|barcode|gtin|ean|upc|taille|couleur|talla|grösse|farbe)"
    r"(id|name|code)?"
    r"|(variant|variation)(id|name|title)?|option\d*(value)?|attribute\d+values?"
)
_STOCK = re.compile("stock|inventory|qty|quantity|avail")
_TITLE = pl.col("title")


class KeepResults(NamedTuple):
    outcomes: list[Outcome]
    variants: list[pl.Series]
    """The columns that tell an item's variants apart, such as its size."""


def variant_columns(records: Records) -> list[pl.Series]:
    names = enumerate(map(fold, records.table.names), 1)
    cells = {str(at): records.known_text(at) for at, name in names if _VARIANT.fullmatch(name)}
    return records.table.rows.select(**cells).collect().get_columns()


def merge_file(rows: pl.DataFrame, file: Path, source: ItemSource) -> pl.DataFrame:
    def keep_results() -> KeepResults:
        named = (source.item, source.title, source.created, source.expires, *source.columns)
        with reading(file):
            records = Records.read(file, source, named)
            if records.table.rows.select(pl.len()).collect().item() != rows.height:
                raise OSError("it changed while it was being read")
            outcomes = [outcome_of(records, condition) for condition in source.keep]
            return KeepResults(outcomes, variant_columns(records))

    return merge_rows(rows, source.columns, keep_results if source.keep else None)


def merge_rows(
    rows: pl.DataFrame,
    column_types: Mapping[str, str],
    keep_results: Callable[[], KeepResults] | None,
) -> pl.DataFrame:
    """Give each row its item's whole description, and `listed`: null if the row has no say."""
    sound = pl.col("item").is_not_null() & pl.col("fault").is_null()
    rows = rows.with_columns(listed=pl.when(sound).then(~pl.col("filtered")))
    if rows["item"].n_unique() == rows.height:
        return rows
    repeated = rows.select(sound & pl.col("item").is_duplicated()).to_series()
    if not repeated.any():
        return rows
    several = rows.filter(repeated)
    if keep_results:
        several = _judge(several, repeated, keep_results())
    # Without its quarantined main row, the variant rows alone would erase the product.
    titled = rows.filter(~sound & _TITLE.is_not_null())["item"]
    incomplete = pl.col("listed") & _TITLE.is_null() & pl.col("item").is_in(titled.implode())
    several = _describe(several, column_types).with_columns(pl.when(~incomplete).then("listed"))
    return pl.concat([rows.filter(~repeated), several]).sort("record")


def _judge(rows: pl.DataFrame, among: pl.Series, results: KeepResults) -> pl.DataFrame:
    """An item is listed if the last row of any of its variants is kept."""
    parts = (pl.lit(cells.filter(among)).alias(cells.name) for cells in results.variants)
    names = [cells.name for cells in results.variants]
    filled = (pl.col(name).forward_fill().backward_fill().over("item") for name in names)
    judged = (
        rows.select("item", "title", *parts)
        .with_columns(variant=pl.concat_str(pl.lit(""), *filled, separator="|", ignore_nulls=True))
        .with_columns(
            main_row=pl.when(_TITLE.is_not_null()).then("variant").forward_fill().over("item"),
            # Untitled rows under a titled one are variants even where no column names them.
            unnamed_variants=(
                (_TITLE.is_null() & _TITLE.forward_fill().is_not_null()).any()
                & (pl.col("variant").n_unique() == 1)
            ).over("item"),
            kept=True,
        )
    )
    passes = pl.col("passes")
    for outcome in results.outcomes:
        inherited = pl.when("filled").then(passes).forward_fill().over("item", "main_row")
        judged = judged.with_columns(
            passes=outcome.passes.filter(among).fill_null(False),
            filled=outcome.filled.filter(among),
        ).with_columns(passes=inherited.fill_null(passes))
        if _STOCK.search(fold(outcome.column)):
            in_stock = pl.col("unnamed_variants") & passes.any().over("item")
            judged = judged.with_columns(passes=passes | in_stock)
        judged = judged.with_columns(kept=pl.col("kept") & passes)
    decides = pl.col("kept") & pl.struct("item", "variant").is_last_distinct()
    judged = judged.with_columns(decides=decides)
    return rows.with_columns(
        judged.select(filtered=~pl.col("kept"), listed=pl.col("decides").any().over("item"))
    )


def _describe(rows: pl.DataFrame, column_types: Mapping[str, str]) -> pl.DataFrame:
    """Each cell is the last that is filled, and that of a kept row if the item is listed."""
    rows = rows.sort(pl.col("listed") & ~pl.col("filtered"), "record")
    last_filled = pl.exclude("item").last(ignore_nulls=True).over("item")
    own = rows.select("item", "title", "created", "expires").select(last_filled)
    if not column_types:
        return rows.with_columns(own)
    schema = attribute_schema(dict(sorted(column_types.items())))
    # By position, since Polars would take a name like ^a$ for a pattern.
    places = [str(place) for place in range(len(schema))]
    cells = rows["attributes"].str.json_decode(pl.Struct(schema)).struct.rename_fields(places)
    merged = cells.struct.unnest().with_columns(rows["item"]).select(last_filled).to_struct()
    attributes = merged.struct.rename_fields(schema.names()).struct.json_encode()
    return rows.with_columns(*own, attributes=attributes)
