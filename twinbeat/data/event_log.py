"""From a table of stored events to the log that models read. Snapshots and frames share this."""

from dataclasses import fields

import numpy as np
import polars as pl

from twinbeat.core.rows import UNKNOWN, scramble
from twinbeat.data.event_types import EventTypes, type_code
from twinbeat.data.events import Events
from twinbeat.data.kinds import Kind

COMMON_SHARE = 0.1
_MEANING = pl.Schema({"weight": pl.Float32, "consumed": pl.Boolean, "target": pl.Boolean})


def arrange(table: pl.DataFrame, kind: Kind, types: EventTypes) -> tuple[pl.DataFrame, EventTypes]:
    """The rows in the order of `Events`, with its columns; and the types as this log uses them.

    `table` has positions in `user` and `item`, and `time`, `value`, `session`, `type` and
    `serial`. It also says of each row which `source` it is from (null for a post), whether that
    is `ordered`, and the `batch` that it was stored in. Other columns are kept.
    """
    # A post with no type says nothing of which types the log has.
    telling = table["type"].filter(table["type"].is_not_null() | table["source"].is_not_null())
    types = types.seeing(dict(telling.value_counts().iter_rows()))
    in_sequence = pl.col("ordered") | pl.col("time").is_not_null() | pl.col("session").is_not_null()
    table = _with_meanings(table, types).with_columns(ordered=in_sequence)
    if table["ordered"].all():
        table = table.sort("time", "serial")
    else:
        in_order = table.filter("ordered").sort("time", "serial")
        table = pl.concat([_shuffled(table.filter(~pl.col("ordered")), kind), in_order])
    sessions = number_sessions(table.select("user", session=_true_sessions(table)))
    return table.rename({"session": "session_id"}).with_columns(sessions), types


def event_columns(arranged: pl.DataFrame) -> dict[str, pl.Series]:
    """One for each field of `Events`."""
    coded = arranged.with_columns(type="type_code")
    return {field.name: coded[field.name] for field in fields(Events)}


def events_of(arranged: pl.DataFrame) -> Events:
    return Events(*(column.to_numpy(writable=True) for column in event_columns(arranged).values()))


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


def _shuffled(table: pl.DataFrame, kind: Kind) -> pl.DataFrame:
    """In an order that owes nothing to that of the rows. Of one pair, later batches come later."""
    pairs = (table["item"].to_numpy().astype(np.int64) << 32) + table["user"].to_numpy()
    order = [pl.Series("lot", scramble(pairs)), "user", "item", "stored_at", "value", "type"]
    table = table.with_columns(stored_at=pl.col("serial").min().over("batch")).sort(order)
    if kind == "ratings":  # None of a batch's ratings of a pair is the newest.
        table = table.with_columns(pl.col("value").mean().over("user", "item", "batch", "type"))
    return table.drop("stored_at")


def _true_sessions(table: pl.DataFrame) -> pl.Series:
    """A column that a source's common types never fill, such as an order's id, is no session.

    Without it, a user's timed events still fall into visits by their pauses.
    """
    sessions = table["session"]
    if not table["type"].count() or sessions.count() in (0, len(table)):
        return sessions
    by_type = table.group_by("source", "type").agg(rows=pl.len(), filled=pl.count("session"))
    blank = pl.col("rows").filter(pl.col("filled") == 0).sum() / pl.sum("rows")
    sources = by_type.group_by("source").agg(blank=blank).filter(pl.col("blank") >= COMMON_SHARE)
    spurious = pl.col("source").is_in(sources["source"].implode())
    spurious &= (pl.col("user") >= 0) & pl.col("time").is_not_null()
    return table.select(pl.when(~spurious).then("session")).to_series()
