"""Which stored event each row of a file repeats. See docs/data.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from twinbeat.core.rows import UNKNOWN
from twinbeat.warehouse.connection import Connection, run, scalar
from twinbeat.warehouse.event_ids import match_by_id
from twinbeat.warehouse.id_map import find_positions
from twinbeat.warehouse.precision import match_resaved

POSTS = -1
"""The file, and the lineage, of the readings that took in the inbox."""

_NEW_ID = UNKNOWN - 1
_USER = pl.when(pl.col("user").ne_missing(UNKNOWN)).then(pl.col("user").fill_null(_NEW_ID))
"""Null only in an anonymous event, as it is in a file."""


def time_range(events: pl.DataFrame) -> dict[str, Any]:
    return {"first": events["time"].min(), "last": events["time"].max()}


def locate(db: Connection, events: pl.DataFrame) -> pl.DataFrame:
    """With positions for ids, which are null for those that have none yet."""
    return events.with_columns(
        find_positions(db, "user", events["user"]),
        find_positions(db, "item", events["item"]),
        events["time"].cast(pl.Datetime("us", "UTC")),  # DuckDB's own cast is slow.
    )


@dataclass(frozen=True)
class Matcher:
    """Matches are frames of a row's `record`, and its event's `serial` and `reading`.

    Methods take a whole file as `locate` gives it, and the matches that are already made.
    """

    db: Connection
    source: str
    lineage: int | None
    timezone: str
    adjoining: Sequence[int]
    """Lineages whose events the file cannot repeat, unless their ids say so."""

    def exact(self, located: pl.DataFrame) -> pl.DataFrame:
        known = located.filter(located["user"].is_not_null() & located["item"].is_not_null())
        scope = {"lineage": self.lineage, "adjoining": list(self.adjoining), **time_range(known)}
        matched = run(self.db, "events/match", incoming=known, **scope)
        if matched["record"].n_unique() == matched.height:
            return matched
        # Adjoining lineages have equal events, and the file's own is the one that it means.
        lineages = matched.join(run(self.db, "files/lineages"), on="reading")
        own_first = lineages.sort(pl.col("lineage").ne_missing(self.lineage), "serial")
        return own_first.unique("record", keep="first").drop("lineage")

    def with_resaved(self, located: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
        """`matched`, and the rows whose events were stored with more or less precise times."""
        return pl.concat([matched, self._resaved(located, matched, matched)])

    def doubled(
        self, located: pl.DataFrame, matched: pl.DataFrame, readings: list[int]
    ) -> pl.DataFrame:
        """The events of these readings that repeat an earlier one at another precision."""
        suspect = pl.col("reading").is_in(readings)
        earlier = self._resaved(located, matched.filter(~suspect), matched)
        both = matched.filter(suspect).join(earlier, on="record")
        return both.filter(pl.col("serial") > pl.col("serial_right")).select("serial")

    def resent(self, located: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
        """The other rows whose events their ids point to."""
        named = located["event_id"].count() and located["time"].count()
        if not named or matched.height == located.height:
            return matched.clear()
        ids, span = located.select("event_id"), time_range(located)
        stored = run(
            self.db, "events/with_ids", source=self.source, incoming=ids, matched=matched, **span
        )
        if stored.is_empty():
            return matched.clear()
        found = match_by_id(_with_matches(located, matched), stored.with_columns(_USER))
        return found.join(stored.select("serial", "reading"), on="serial")

    def twins(self, located: pl.DataFrame, matched: pl.DataFrame) -> pl.Series:
        """The other records whose events came the other way: by post, or in a file."""
        posted = self.lineage == POSTS
        if not (posted or scalar(self.db, "inbox/taken")):
            return located["record"].clear()
        rest = located.drop_nulls(["user", "item", "time"]).join(matched, on="record", how="anti")
        return run(self.db, "inbox/twins", incoming=rest, matched=matched, posted=posted)["record"]

    def _resaved(
        self, located: pl.DataFrame, matched: pl.DataFrame, taken: pl.DataFrame
    ) -> pl.DataFrame:
        """Matches for the rows outside `matched`, among the events outside `taken`."""
        rest = located.select("record", "user", "item", "time").drop_nulls()
        rest = rest.join(matched, on="record", how="anti")
        if rest.is_empty():
            return matched.clear()
        scope = {"adjoining": list(self.adjoining), **time_range(located)}
        stored = run(self.db, "events/nearby", incoming=rest, matched=taken, **scope)
        if stored.is_empty():
            return matched.clear()
        rows = _with_matches(located, matched.join(run(self.db, "files/lineages"), on="reading"))
        found = match_resaved(rows, stored.with_columns(_USER), self.lineage, self.timezone)
        return found.join(stored.select("serial", "reading"), on="serial")


def _with_matches(located: pl.DataFrame, matched: pl.DataFrame) -> pl.DataFrame:
    rows = located.with_columns(_USER, pl.col("time").dt.replace_time_zone(None))
    return rows.join(matched, on="record", how="left", maintain_order="left")
