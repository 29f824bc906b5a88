"""Which events that the warehouse lacks are in several of a backfill's files."""

from datetime import timedelta

import polars as pl

from twinbeat.warehouse.event_ids import match_by_id
from twinbeat.warehouse.event_rows import CONTENT
from twinbeat.warehouse.precision import match_resaved

UNSTORED = pl.col("accepted") & pl.col("serial").is_null() & pl.col("resends").is_null()

_LONGEST_DAY = timedelta(hours=25)


class Overlaps:
    """Matches each file against the new events of those before it, as if they had been stored."""

    def __init__(self) -> None:
        self._earlier: pl.DataFrame | None = None

    def without_repeats(self, events: pl.DataFrame, timezone: str) -> pl.DataFrame:
        """A file's events, less the new ones that an earlier file has."""
        if events.filter(UNSTORED).is_empty():
            return events
        if self._earlier is not None:
            repeats = _repeats(events, self._earlier, timezone)
            events = events.filter(~(UNSTORED & pl.col("record").is_in(repeats.implode())))
        count = 0 if self._earlier is None else self._earlier.height
        new = events.filter(UNSTORED).select(
            *CONTENT,
            "occurrence",
            "source",
            serial=pl.int_range(pl.len()) + count,
            reading="file",
            lineage="file",
            reading_events=pl.len(),
        )
        self._earlier = new if self._earlier is None else pl.concat([self._earlier, new])
        return events


def _repeats(events: pl.DataFrame, earlier: pl.DataFrame, timezone: str) -> pl.Series:
    times, key = events["time"], [*CONTENT, "occurrence"]
    first, last = (times - _LONGEST_DAY).min(), (times + _LONGEST_DAY).max()
    is_near = pl.col("time").is_between(first, last)
    stored = events.filter(~UNSTORED).select("record", serial=-pl.col("record") - 1)
    rows = events.select("record", *key)
    exact = rows.join(earlier.filter(is_near), on=key, nulls_equal=True)
    matched = pl.concat([stored, exact.select("record", "serial")]).unique("record", keep="last")

    def with_matches() -> pl.DataFrame:
        known = matched.join(earlier.select("serial", "reading", "lineage"), "serial", "left")
        return rows.join(known.fill_null(-1), on="record", how="left", maintain_order="left")

    def others(among: pl.Expr) -> pl.DataFrame:
        return earlier.filter(among).join(matched, on="serial", how="anti")

    near = others(is_near).select("serial", "reading", "lineage", *CONTENT)
    matched = pl.concat([matched, match_resaved(with_matches(), near, None, timezone)])
    if events["event_id"].count():
        named = pl.col("event_id").is_not_null() & (pl.col("source") == events["source"][0])
        matched = pl.concat([matched, match_by_id(with_matches(), others(named))])
    return matched["record"]
