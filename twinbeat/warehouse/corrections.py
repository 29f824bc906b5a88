"""What a window's stored events and its files disagree on. See docs/backfill-and-forget.md."""

from dataclasses import dataclass
from datetime import date

import polars as pl

from twinbeat.warehouse.event_rows import USABLE
from twinbeat.warehouse.overlaps import UNSTORED

DAY = pl.col("time").dt.date()
_ROW = ["file", "record"]
_TRAITS = ("user", "item", "time")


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
    """`held` are the events in the files, and `rows` all their rows, faulty and filtered too.

    A held event has the `serial` and `reading` of the stored one that it is, or else the serial of
    the one that it `resends`, or neither.
    """
    inside, accepted = DAY.is_between(start, end), held.filter("accepted")
    unheld = stored.join(held, on="serial", how="anti")
    refused_files = rows.filter(~pl.col("accepted")).select("file").unique()
    movable = unheld.join(refused_files, on="file", how="anti")
    successors = pl.concat([_resent(movable, accepted), _corrected(movable, accepted)])
    successors = successors.unique("serial", keep="first", maintain_order=True)
    day = pl.when(inside).then(DAY)
    moves = (
        successors.join(stored.select("serial", old=day), on="serial")
        .join(accepted.select("file", "record", new=day), on=_ROW)
        .select(
            "serial",
            *_ROW,
            day=pl.max_horizontal("old", "new"),
            other_day=pl.min_horizontal("old", "new"),
        )
        .drop_nulls("day")
    )
    dropped = (
        _dropped(unheld.filter(inside), stored, rows.filter("accepted"))
        .join(moves, on="serial", how="anti")
        .join(held, left_on="serial", right_on="resends", how="anti")
    )
    # A row that resends an event which stays is not new, whatever else it succeeds.
    is_new = pl.col("resends").is_null() | pl.col("resends").is_in(moves["serial"].implode())
    moved = accepted.filter(pl.col("serial").is_null() & is_new).join(
        moves.drop("serial").unique(_ROW), on=_ROW
    )
    late = accepted.filter(UNSTORED & inside).join(moves, on=_ROW, how="anti")
    on_its_day = {"day": DAY, "other_day": pl.lit(None, pl.Date)}
    removed = [moves.select("serial", "day", "other_day"), dropped.select("serial", **on_its_day)]
    added = [moved, late.with_columns(**on_its_day)]
    return Corrections(pl.concat(removed), pl.concat(added).sort(_ROW))


def _resent(unheld: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """The `serial` of each event that is now in the files only as a row that sends it again."""
    resending = held.select(*_ROW, serial="resends")
    return resending.join(unheld, on="serial", how="semi", maintain_order="left")


def _corrected(unheld: pl.DataFrame, held: pl.DataFrame) -> pl.DataFrame:
    """The `serial` of each event whose id stands on a corrected row of its own file.

    A new export that counts from 1 again is told by two things: it keeps few of the events that
    its file had, and its rows have nothing but their ids in common with those.
    """
    by_id = ["file", "event_id"]
    kept = held.group_by("file").agg(kept=pl.count("serial"), oldest=pl.min("reading"))
    named = held.join(unheld, on=by_id, how="semi").unique(by_id, keep="none")
    alike = pl.any_horizontal(pl.col(name) == pl.col(f"{name}_now") for name in _TRAITS)
    return (
        unheld.unique(by_id, keep="none")
        .join(named, on=by_id, suffix="_now")
        .join(kept, on="file")
        .filter(pl.col("oldest") <= pl.col("reading"))
        .with_columns(alike=alike.fill_null(False))
        .filter(pl.len().over("file") <= pl.col("kept"), pl.mean("alike").over("file") >= 0.5)
        .filter("alike")
        .select(*_ROW, "serial")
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
