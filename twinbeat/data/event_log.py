"""From a table of stored events to the log that models read. Snapshots and frames share this."""

from dataclasses import fields
from typing import NamedTuple

import polars as pl

from twinbeat.core.rows import UNKNOWN, Arrays
from twinbeat.data.event_types import EventTypes, type_code
from twinbeat.data.events import Events, sequence
from twinbeat.data.kinds import Kind

COMMON_SHARE = 0.1
POSTED = ""
"""Stands for the source of posts."""
_MEANING = pl.Schema({"weight": pl.Float32, "consumed": pl.Boolean, "target": pl.Boolean})


class Conventions(NamedTuple):
    """What a whole log says about how each of its rows is read."""

    types: EventTypes
    sessionless: list[str]
    """The sources whose session column is none: their common types never fill it.

    It may be an order's id. A user's timed events there still fall into visits by their pauses.
    """

    @staticmethod
    def of(counts: pl.DataFrame, types: EventTypes) -> "Conventions":
        """`counts` has the `rows` of each `source` and `type`, and how many `filled` a session."""
        # A post with no type says nothing of which types the log has.
        telling = counts.filter(pl.col("type").is_not_null() | pl.col("source").is_not_null())
        types = types.seeing(dict(telling.group_by("type").agg(pl.sum("rows")).iter_rows()))
        blank = pl.col("rows").filter(pl.col("filled") == 0).sum() / pl.sum("rows")
        sources = counts.group_by(pl.col("source").fill_null(POSTED)).agg(
            spurious=(blank >= COMMON_SHARE) & (pl.sum("filled") > 0)
        )
        return Conventions(types, sorted(sources.filter("spurious")["source"]))

    @staticmethod
    def of_table(table: pl.DataFrame, types: EventTypes) -> "Conventions":
        counts = table.group_by("source", "type").agg(rows=pl.len(), filled=pl.count("session"))
        return Conventions.of(counts, types)


def arrange(table: pl.DataFrame, kind: Kind, conventions: Conventions) -> pl.DataFrame:
    """The rows in the order of `Events`, with its columns.

    `table` has positions in `user` and `item`, and `time`, `value`, `session`, `type` and
    `serial`. It also says of each row which `source` it is from (null for a post), whether that
    is `ordered`, and the `batch` that it was stored in. Other columns are kept.
    """
    in_sequence = pl.col("ordered") | pl.col("time").is_not_null() | pl.col("session").is_not_null()
    table = _with_meanings(table, conventions.types).with_columns(ordered=in_sequence)
    table = table if table["serial"].is_sorted() else table.sort("serial")
    if not table["ordered"].all():
        table = pl.concat([_by_content(table.remove("ordered"), kind), table.filter("ordered")])
    table = table[
        sequence(*(table[name].to_numpy() for name in ("user", "item", "time", "ordered")))
    ]
    spurious = pl.col("source").fill_null(POSTED).is_in(conventions.sessionless)
    spurious &= (pl.col("user") >= 0) & pl.col("time").is_not_null()
    sessions = table.select("user", session=pl.when(~spurious).then("session"))
    return table.rename({"session": "session_id"}).with_columns(number_sessions(sessions))


def events_of(arranged: pl.DataFrame) -> Events:
    coded = arranged.with_columns(type="type_code")
    return Events(*(coded[field.name].to_numpy(writable=True) for field in fields(Events)))


def marks_of(events: pl.DataFrame) -> Arrays:
    """The `MARKS` of `Logs`, from `event_id`, `session_id`, `type` and `source`."""
    texts = pl.col("event_id", "session_id", "type")
    hashes = pl.when(texts.is_not_null()).then(texts.hash() % (2**32 - 1) + 1).otherwise(0)
    marks = events.select(hashes.cast(pl.UInt32), posted=pl.col("source").is_null())
    return {column.name: column.to_numpy() for column in marks.rename({"type": "type_text"})}


def number_sessions(events: pl.DataFrame) -> pl.Series:
    """Each distinct (user, session) gets a number, in order of first appearance."""
    if not events["session"].count():
        return pl.repeat(UNKNOWN, len(events), dtype=pl.Int32, eager=True).alias("session")
    in_session = pl.col("session").is_not_null()
    number = ((pl.col("first") == pl.col("row")) & in_session).cum_sum().cast(pl.Int32) - 1
    return (
        events.select("user", "session")
        .with_row_index("row")
        .with_columns(first=pl.col("row").min().over("user", "session"))
        .select(session=pl.when(in_session).then(number.gather("first")).otherwise(UNKNOWN))
        .to_series()
    )


def _with_meanings(table: pl.DataFrame, types: EventTypes) -> pl.DataFrame:
    names = table["type"].unique()
    meanings = pl.DataFrame([types.meaning(name) for name in names], _MEANING, orient="row")
    meanings = meanings.with_columns(type_code=pl.Series(map(type_code, names), dtype=pl.UInt32))
    if len(names) == 1:
        return table.with_columns(
            pl.lit(column[0], column.dtype).alias(column.name) for column in meanings
        )
    return table.join(meanings.with_columns(names), "type", "left", nulls_equal=True)


def _by_content(table: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """For rows in no order. Of one pair, later batches still come later."""
    table = table.with_columns(stored_at=pl.col("serial").min().over("batch"))
    table = table.sort("stored_at", "value", "type").drop("stored_at")
    if kind == "ratings":  # None of a batch's ratings of a pair is the newest.
        table = table.with_columns(pl.col("value").mean().over("user", "item", "batch", "type"))
    return table
