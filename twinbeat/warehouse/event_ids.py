"""When an event id makes two rows one event. See docs/data.md.

Ids may restart in each export, or be shared by the lines of an order. So the rows must also agree
on all but their time, and where the ids are seen to be reused they must be close in time as well.
"""

from datetime import timedelta

import polars as pl

VISIT = pl.when(pl.col("user").is_null()).then("session").alias("visit")
"""Stands for the user in an anonymous event."""

_EVENT = ["event_id", "user", "visit", "item", "type"]
_FAR_APART = timedelta(hours=12)
_SHORT_ID = 12
"""Ids of fewer characters may come from a counter. Longer ones do not meet by chance."""
_ENOUGH_CLASHES = 5


def without_resent(events: pl.DataFrame) -> pl.DataFrame:
    """A file's events, less the rows that repeat an earlier one by its id."""
    shared = events.filter(pl.col("event_id").is_not_null() & pl.col("event_id").is_duplicated())
    if shared.is_empty():
        return events
    shared, key = shared.with_columns(VISIT), [*_EVENT, "value"]
    resent = shared.filter(~pl.struct(key).is_first_distinct())
    if shared["time"].count() and resent.height:
        gaps = shared.with_columns(
            id_gap=pl.col("time").diff().over("event_id").abs(),
            gap=pl.col("time").diff().over(key).abs(),
            out_of=events["event_id"].count(),
        )
        if (window := _window_if_reused(gaps)) is not None:
            resent = gaps.filter(pl.col("gap") <= window)
    return events.filter(~pl.col("record").is_in(resent["record"].implode()))


def match_by_id(incoming: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """The `record` of each row that repeats one of `stored`, and that event's `serial`.

    `incoming` is a whole file, since all its ids show whether they are reused. Its `serial` is
    null in the rows that are still to be matched.
    """
    incoming = incoming.filter(pl.col("event_id").is_not_null()).with_columns(VISIT)
    stored = stored.with_columns(VISIT, stored_time="time")
    gap = (pl.col("time") - pl.col("stored_time")).abs()
    agreeing = (
        incoming.drop("serial")
        .join(stored, on=_EVENT, nulls_equal=True)
        # Another value at the very same time is a correction, which is left to a backfill.
        .filter((pl.col("value") == pl.col("value_right")) | (gap == timedelta(0)))
        .select(
            "record",
            repeated="serial",
            gap=gap,
            out_of=pl.min_horizontal("reading_events", pl.lit(incoming.height)),
        )
        .sort("gap", "repeated")
        .unique("record", keep="first")
    )
    gaps = (
        incoming.sort("time")
        .join_asof(
            stored.select("event_id", "stored_time").sort("stored_time"),
            left_on="time",
            right_on="stored_time",
            by="event_id",
            strategy="nearest",
            check_sortedness=False,
        )
        .with_columns(id_gap=gap)
        .join(agreeing, on="record", how="left")
    )
    unmatched = gaps.filter(pl.col("serial").is_null()).sort("record")
    found = {"record": "record", "serial": "repeated"}
    if (window := _window_if_reused(gaps)) is None:
        return unmatched.drop_nulls("repeated").select(**found)
    # Exports that overlap, and each count from 1, give one event two ids.
    content = ["user", "item", "session", "type", "time", "value"]
    renumbered = pair_off(unmatched, stored.sort("serial"), content)
    resent = unmatched.filter(pl.col("gap") <= window).join(renumbered, on="record", how="anti")
    return pl.concat([renumbered, resent.select(**found)])


def pair_off(incoming: pl.DataFrame, stored: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """`record` and `serial`: the nth row with each key, and the nth event with it."""
    # Ranking is the slow part, and most keys are on one side only.
    incoming = incoming.join(stored, on=key, how="semi", nulls_equal=True, maintain_order="left")
    stored = stored.join(incoming, on=key, how="semi", nulls_equal=True, maintain_order="left")
    rank = pl.int_range(pl.len()).over(key).alias("rank")
    rows, events = incoming.select("record", *key, rank), stored.select("serial", *key, rank)
    return rows.join(events, on=[*key, "rank"], nulls_equal=True).select("record", "serial")


def _window_if_reused(gaps: pl.DataFrame) -> timedelta | None:
    """How much later an event can be sent again, or None if the ids name one event each.

    For each row, `id_gap` is the time to the nearest event with its id, and `gap` that to the
    nearest which also agrees with it. `out_of` is how many rows could have agreed.
    """
    id_gap, gap = pl.col("id_gap"), pl.col("gap")
    clashing = gaps.filter((id_gap > timedelta(0)) & (gap.is_null() | (id_gap < gap)))
    if clashing.height < max(gaps.filter(gap == id_gap).height, 1):
        # The same users may take the same items in the same order in every export.
        clashing = gaps.filter(gap >= _FAR_APART, pl.col("event_id").str.len_chars() < _SHORT_ID)
        if clashing.height < 2 or 2 * clashing.height < clashing["out_of"].to_numpy().max():
            return None
    if clashing.height < _ENOUGH_CLASHES:
        return _FAR_APART
    turnaround: timedelta = clashing.select(id_gap.median()).item()
    return turnaround / 4
