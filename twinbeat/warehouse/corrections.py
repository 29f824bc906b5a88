"""What a window's stored events and its files disagree on. See docs/backfill-and-forget.md."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from twinbeat.warehouse.events import CONTENT, USABLE

DAY = pl.col("time").dt.date()
_SAME_EVENT = [*CONTENT, "occurrence"]
_SAME_ID = ["source", "event_id"]


@dataclass(frozen=True)
class Corrections:
    """Each row has the `day` whose transaction makes the change.

    An event that moves between two days of the window is removed and added on the later one, and
    has the earlier as `other_day`. So it is never missing, and both gates have a say.
    """

    removed: pl.DataFrame
    added: pl.DataFrame


def find_corrections(
    stored: pl.DataFrame, held: pl.DataFrame, rows: pl.DataFrame, start: date, end: date
) -> Corrections:
    """`held` are the events in the files, and `rows` all their rows, faulty and filtered too."""
    inside = DAY.is_between(start, end)
    held = held.filter(inside | pl.col("event_id").is_in(stored["event_id"].implode()))
    unheld = stored.join(held, on=_SAME_EVENT, how="anti", nulls_equal=True)
    unstored = held.filter("accepted").join(
        stored, on=_SAME_EVENT, how="anti", nulls_equal=True, maintain_order="left"
    )
    standing = stored.join(unheld, on="serial", how="anti")
    offered = (
        unstored.join(standing, on=_SAME_ID, how="anti", maintain_order="left")
        .filter(pl.col("event_id").is_null() | pl.struct(_SAME_ID).is_first_distinct())
        .unique(_SAME_EVENT, keep="first", maintain_order=True)
    )
    refused_files = rows.filter(~pl.col("accepted")).select("file").unique()
    moves = _moves(unheld.join(refused_files, on="file", how="anti"), offered, start, end)
    late = offered.filter(inside).join(stored, on=_SAME_ID, how="anti", maintain_order="left")
    dropped = _dropped(unheld.filter(inside), stored, rows.filter("accepted"))
    on_its_day = {"day": DAY, "other_day": pl.lit(None, pl.Date)}
    removed = [
        moves.select("serial", "day", "other_day"),
        dropped.join(held, on=_SAME_ID, how="anti").select("serial", **on_its_day),
    ]
    added = [
        offered.join(moves.drop("serial").unique(_SAME_ID), on=_SAME_ID, maintain_order="left"),
        late.with_columns(**on_its_day),
    ]
    return Corrections(pl.concat(removed), pl.concat(added).sort("file", "record"))


def _moves(unheld: pl.DataFrame, offered: pl.DataFrame, start: date, end: date) -> pl.DataFrame:
    """The stored events whose id now stands on another row, if either is in the window."""
    day = pl.when(DAY.is_between(start, end)).then(DAY)
    return (
        unheld.select("serial", *_SAME_ID, old=day)
        .join(offered.select(*_SAME_ID, new=day), on=_SAME_ID)
        .select(
            "serial",
            *_SAME_ID,
            day=pl.max_horizontal("old", "new"),
            other_day=pl.min_horizontal("old", "new"),
        )
        .drop_nulls("day")
    )


def spans_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Each file's `first_time` and `last_time`. Usable rows decide, as others may be far off."""
    times = pl.col("time")
    return rows.group_by("file").agg(
        first_time=times.filter(USABLE).min().fill_null(times.min()),
        last_time=times.filter(USABLE).max().fill_null(times.max()),
    )


def _dropped(unheld: pl.DataFrame, stored: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Of the events that no file holds, those that their own file has taken back."""
    suspects = unheld.join(rows, on=["file", DAY], how="semi").join(spans_of(rows), on="file")
    if suspects.is_empty():
        return suspects
    time, first, known_from = pl.col("time"), pl.col("first_time"), pl.col("known_from")
    ends_later = pl.col("last_time") > pl.col("given_last")
    rolled_off = (first > pl.col("given_first")) & (time < first)
    # One late row makes a log start earlier, though it has rolled on or was begun afresh.
    rolled_off |= (first < pl.col("given_first")) & (time < known_from)
    return suspects.join(_overlaps(suspects, stored, rows), on="reading", how="left").filter(
        ~(ends_later & (rolled_off | known_from.is_null()))
    )


def _overlaps(suspects: pl.DataFrame, stored: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """From when each reading's rows are still in its file, as they were or corrected."""
    recognised = pl.concat(
        stored.join(rows, on=["file", *key], how="semi", nulls_equal=True).select("file", "time")
        for key in (["user", "item", DAY], ["user", "time"], ["item", "time"])
    )
    return (
        suspects.unique("reading")
        .sort("given_first")
        .join_asof(
            recognised.select("file", known_from="time").sort("known_from"),
            left_on="given_first",
            right_on="known_from",
            by="file",
            strategy="forward",
            check_sortedness=False,
        )
        .filter(pl.col("known_from") <= pl.col("given_last"))
        .select("reading", "known_from")
    )
