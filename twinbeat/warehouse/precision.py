"""Recognising events whose times have lost or regained precision. See docs/data.md.

A row at 10:15 and an event at 10:15:42 may be one event or two, so no pair decides by itself. A
file that was saved again repeats a whole run of events, and only such runs are accepted.
"""

import polars as pl

from twinbeat.warehouse.event_ids import pair_off

_SECOND = 10**6
_DAY = 86_400 * _SECOND
_UNITS = (10**3, 10**4, 10**5, _SECOND, 60 * _SECOND, 3_600 * _SECOND, _DAY)
"""In microseconds, finest first."""
_ROUNDINGS = (0, _SECOND, 3_600 * _SECOND)
"""Times are cut short, or first rounded to units of up to this size."""
_KEY = ["user", "item", "session", "type", "event_id", "value", "tick"]
_RUN = 5
_NEARLY_ALL = 0.9


def match_resaved(
    incoming: pl.DataFrame, stored: pl.DataFrame, lineage: int | None, timezone: str
) -> pl.DataFrame:
    """The `record` of each row that repeats one of `stored`, and that event's `serial`.

    `incoming` is a whole file of the given `lineage`. Its rows that are already matched have the
    `serial`, `reading` and `lineage` of their events, which `stored` leaves out.
    """
    best = incoming.select("record", "serial").clear()
    clock = pl.col("time").dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)
    clock = clock.dt.replace_time_zone(None).dt.epoch("us").alias("clock")
    stored, is_new = stored.with_columns(clock), pl.col("serial").is_null()
    # Most files stop at this test, which costs little: it takes any round time for a cut one.
    round_to = {"unit": _coarsest([pl.col("clock") % unit == 0 for unit in _UNITS])}
    new, pair = incoming.filter(is_new), ["user", "item"]
    near = stored.join(new, on=pair, how="semi", nulls_equal=True).with_columns(**round_to)
    new = new.join(near, on=pair, how="semi", nulls_equal=True)
    new = new.with_columns(clock).with_columns(**round_to)
    roundings = [each for each in _ROUNDINGS if _pairs(new, near, each).height]
    if not roundings:
        return best

    rows = _with_units(incoming.with_columns(clock), pl.col("record") == pl.min("record"))
    held = rows.filter(~is_new).unique("serial").select(stored.columns)
    events = pl.concat([stored.with_columns(held=False), held.with_columns(held=True)])
    events = _with_units(events.sort("reading", "serial"), pl.col("reading").is_first_distinct())
    for rounding in roundings:
        pairs = _pairs(rows.filter(is_new), events.filter(~pl.col("held")), rounding)
        best = max(best, _in_runs(pairs, rows, events, lineage), key=len)
    return best


def _coarsest(cut_to: list[pl.Expr]) -> pl.Expr:
    return pl.max_horizontal(cut.cast(pl.Int64) * u for cut, u in zip(cut_to, _UNITS, strict=True))


def _with_units(rows: pl.DataFrame, starts: pl.Expr) -> pl.DataFrame:
    """Adds the `unit` that each time was cut to. `starts` marks the first row of each reading.

    One time in sixty is a whole minute by chance, so its neighbours must be round too. Saving
    cuts all the rows that there are, which makes fewer enough at the start of a reading.
    """
    rows = rows.with_columns(starts=starts, part=starts.cum_sum())
    rows = rows.with_columns(whole=pl.len().over("part"))
    cut_to = []
    for unit in _UNITS:
        is_round = rows["clock"] % unit == 0
        runs = rows.select("starts", "whole", run=(is_round + 2 * pl.col("part")).rle_id())
        length, leads = pl.len().over("run"), pl.first("starts").over("run")
        enough = (length >= _RUN) | (leads & (length >= pl.min_horizontal("whole", 2)))
        cut_to.append(pl.lit(is_round & runs.select(enough).to_series()))
    return rows.with_columns(unit=_coarsest(cut_to))


def _pairs(rows: pl.DataFrame, events: pl.DataFrame, rounding: int) -> pl.DataFrame:
    """Each row with an event, where one's time is the other's cut to a unit. Closest fits first."""
    found = [rows.select("record", "serial").clear()]
    for unit in _UNITS:
        is_cut = pl.col("unit") >= unit
        tick = ((pl.col("clock") + (unit < _DAY) * min(unit, rounding) // 2) // unit).alias("tick")
        for row_is_cut in (True, False):
            left, right = rows.filter(is_cut == row_is_cut), events.filter(is_cut != row_is_cut)
            if left.height and right.height:
                found.append(pair_off(left.with_columns(tick), right.with_columns(tick), _KEY))
                rows = rows.filter(~pl.col("record").is_in(found[-1]["record"].implode()))
                events = events.filter(~pl.col("serial").is_in(found[-1]["serial"].implode()))
    return pl.concat(found)


def _in_runs(
    pairs: pl.DataFrame, rows: pl.DataFrame, events: pl.DataFrame, own: int | None
) -> pl.DataFrame:
    """The pairs that belong to a copy: of the whole file, a whole lineage, or a run of both."""
    is_paired = pl.col("record").is_in(pairs["record"].implode())
    rows = rows.select("record", known=pl.col("serial").is_not_null() | is_paired)
    if pairs.height > 1 and rows["known"].all():
        return pairs
    events = events.join(pairs, on="serial", how="left", maintain_order="left").select(
        "lineage", "serial", "record", known=pl.col("held") | pl.col("record").is_not_null()
    )
    accepted = [pairs.clear()]
    in_whole = events.filter(pl.all("known").over("lineage"))["record"].count()
    for (lineage,), log in events.group_by("lineage"):
        paired = log.drop_nulls("record").select("record", "serial")
        is_whole = log["known"].all() and (log.height > 1 or in_whole > 1 or lineage == own)
        if is_whole or (paired.height >= _RUN and _fills(log, paired) and _fills(rows, paired)):
            accepted.append(paired)
    return pl.concat(accepted)


def _fills(side: pl.DataFrame, paired: pl.DataFrame) -> bool:
    """Whether nearly all is known on this side, from its first paired row to its last."""
    place = "serial" if "serial" in side.columns else "record"
    known = side.filter(pl.col(place).is_between(paired[place].min(), paired[place].max()))["known"]
    return known.sum() >= _NEARLY_ALL * len(known)
