"""Which of a file's events are new, and which stored events it replaces. See docs/data.md."""

import math
from dataclasses import dataclass, field
from functools import reduce
from operator import xor
from typing import Any

import polars as pl

from twinbeat.warehouse.connection import Connection, advance_revision, run, scalar
from twinbeat.warehouse.ids import assign_positions, find_positions

CONTENT = ["user", "item", "session", "type", "event_id", "time", "value"]
USABLE = ~pl.col("filtered") & pl.col("fault").is_null()
POSTS = -1
"""The file of the readings that took in the inbox."""


@dataclass(frozen=True)
class Replaced:
    """What a reading takes the place of, besides its own file's untimed pairs."""

    whole_file: bool = False
    vanished_files: list[int] = field(default_factory=list)
    last_event: int | None = None
    """The event from what was the last line, before the file grew."""
    outdated_readings: list[int] = field(default_factory=list)
    """The source's readings under other settings."""
    outdated_rows: list[pl.DataFrame] = field(default_factory=list)
    """The file's events as those settings would give them."""
    posts_before: float = -math.inf
    """When the file changed. Its new untimed rows supersede earlier posts of their pairs."""


def events_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The usable rows, each event id once, with the `occurrence` that tells repeats apart."""
    events = rows.lazy().filter(USABLE).select("record", *CONTENT).collect()
    if events["event_id"].count():
        events = events.filter(
            pl.col("event_id").is_null() | pl.col("event_id").is_first_distinct()
        )
    events = events.with_columns(pl.col("value").fill_null(1.0))
    visit = pl.when(pl.col("user").is_null()).then("session").alias("visit")
    key = events.select(CONTENT if events["time"].count() else ["user", "item", visit])
    return events.with_columns(occurrence=_count_earlier_equals(key))


def _count_earlier_equals(key: pl.DataFrame) -> pl.Series:
    # Few rows repeat, and hashes find the suspects much faster than grouping every row would.
    by_column = (pl.col(name).hash(seed) for seed, name in enumerate(key.columns))
    hashes = key.lazy().select(reduce(xor, by_column)).collect(engine="streaming").to_series()
    ordered = hashes.sort()
    suspects = hashes.is_in(ordered.filter(ordered == ordered.shift()).implode()).arg_true()
    counts = pl.zeros(key.height, pl.Int32, eager=True)
    if suspects.is_empty():
        return counts
    earlier = key[suspects].select(pl.int_range(pl.len(), dtype=pl.Int32).over(key.columns))
    return counts.scatter(suspects, earlier.to_series())


def time_range(events: pl.DataFrame) -> dict[str, Any]:
    return {"first": events["time"].min(), "last": events["time"].max()}


@dataclass(frozen=True)
class EventWriter:
    """Stores one reading of one file, inside the caller's transaction."""

    db: Connection
    source: str
    file: int
    reading: int

    def store(self, events: pl.DataFrame, replaced: Replaced) -> pl.DataFrame:
        """Returns the `record` and `serial` of each event that was added."""
        removed = self._remove(self._serials_of(replaced.vanished_files), "file_vanished")
        located = self._locate(events)
        matched = self._match(located)
        for reason, doomed in self._displaced(located, matched, replaced).items():
            removed += self._remove(doomed, reason)
            matched = matched.join(doomed, on="serial", how="anti")
        confirmed = matched.filter(pl.col("reading").is_in(replaced.outdated_readings))
        if confirmed.height:
            run(self.db, "events/confirm", reading=self.reading, confirmed=confirmed)
        repeats = pl.concat([matched["record"], self._match_ids(events)])
        repeats = pl.concat([repeats, self._twins(located, matched)])
        is_new = ~events["record"].is_in(repeats.implode())
        removed += self._supersede_posts(located.filter(is_new), replaced.posts_before)
        added = self._add(events.filter(is_new), located.filter(is_new))
        if removed or added.height:
            advance_revision(self.db, serials_used=added.height)
        return added

    def store_posts(self, events: pl.DataFrame) -> int:
        """Posts replace nothing. Returns how many were new; the caller advances the revision."""
        located = self._locate(events)
        matched = self._match(located)
        named = run(self.db, "inbox/match_ids", incoming=events.select("record", "event_id"))
        repeats = pl.concat([matched["record"], named["record"], self._twins(located, matched)])
        is_new = ~events["record"].is_in(repeats.implode())
        return self._add(events.filter(is_new), located.filter(is_new)).height

    def twins(self, events: pl.DataFrame) -> pl.Series:
        """The records that are not stored as they stand, because they were posted first."""
        located = self._locate(events)
        return self._twins(located, self._match(located))

    def add(self, events: pl.DataFrame) -> None:
        """Store events that are known to be new. The caller advances the revision."""
        self._add(events, self._locate(events))

    def _displaced(
        self, located: pl.DataFrame, matched: pl.DataFrame, replaced: Replaced
    ) -> dict[str, pl.DataFrame]:
        """The serials to remove, by reason."""
        suspects = {}
        if replaced.outdated_rows:
            given = pl.concat(self._match(self._locate(rows)) for rows in replaced.outdated_rows)
            outdated = pl.col("reading").is_in(replaced.outdated_readings)
            suspects["settings_changed"] = given.filter(outdated).select("serial")
        if replaced.last_event is not None:
            suspects["cut_off"] = pl.DataFrame({"serial": [replaced.last_event]})
        if replaced.whole_file:
            suspects["replaced"] = self._serials_of([self.file])
        displaced = {
            reason: serials.join(matched, on="serial", how="anti")
            for reason, serials in suspects.items()
        }
        if located["time"].has_nulls():
            displaced["rewritten"] = run(
                self.db, "events/rewritten", file=self.file, incoming=located, matched=matched
            )
        return displaced

    def _locate(self, events: pl.DataFrame) -> pl.DataFrame:
        return events.with_columns(
            find_positions(self.db, "user", events["user"]),
            find_positions(self.db, "item", events["item"]),
            events["time"].cast(pl.Datetime("us", "UTC")),  # DuckDB's own cast is slow.
        )

    def _match(self, located: pl.DataFrame) -> pl.DataFrame:
        known = located.filter(located["user"].is_not_null() & located["item"].is_not_null())
        return run(self.db, "events/match", file=self.file, incoming=known, **time_range(known))

    def _match_ids(self, events: pl.DataFrame) -> pl.Series:
        if not events["event_id"].count():
            return events["record"].clear()
        named = events.select("record", "event_id", "time").drop_nulls()
        return run(self.db, "events/match_ids", source=self.source, incoming=named)["record"]

    def _twins(self, located: pl.DataFrame, matched: pl.DataFrame) -> pl.Series:
        posted = self.file == POSTS
        if not (posted or scalar(self.db, "inbox/taken")):
            return located["record"].clear()
        rest = located.drop_nulls(["user", "item", "time"]).join(matched, on="record", how="anti")
        return run(self.db, "inbox/twins", incoming=rest, matched=matched, posted=posted)["record"]

    def _supersede_posts(self, located: pl.DataFrame, changed_at: float) -> int:
        if not located["time"].has_nulls():
            return 0
        pairs = located.select("user", "item").drop_nulls()
        doomed = run(self.db, "inbox/superseded", incoming=pairs, changed_at=changed_at)
        return remove_events(self.db, doomed, "rewritten", self.reading)

    def _serials_of(self, files: list[int]) -> pl.DataFrame:
        return run(self.db, "events/of_files", files=files)

    def _remove(self, doomed: pl.DataFrame, reason: str) -> int:
        if doomed.is_empty():
            return 0
        by_id = reason in ("replaced", "file_vanished")
        run(self.db, "files/reopen", file=self.file, doomed=doomed, by_id=by_id)
        return remove_events(self.db, doomed, reason, self.reading)

    def _add(self, events: pl.DataFrame, located: pl.DataFrame) -> pl.DataFrame:
        first = scalar(self.db, "warehouse/next_serial")
        added = located.with_columns(
            assign_positions(self.db, "user", events["user"], located["user"]),
            assign_positions(self.db, "item", events["item"], located["item"]),
            serial=pl.int_range(first, first + events.height, dtype=pl.Int64),
        )
        unused = [name for name in ("session", "type", "event_id") if not added[name].count()]
        run(self.db, "events/add", reading=self.reading, incoming=added.drop("record", *unused))
        return pl.DataFrame([added["record"], added["serial"]])  # `select` would copy them all.


def remove_events(db: Connection, doomed: pl.DataFrame, reason: str, reading: int | None) -> int:
    """Delete the events with these serials, and count them so that the snapshot gate knows why."""
    count: int = scalar(db, "events/remove", doomed=doomed)
    if count:
        run(db, "events/count_removal", reading=reading, reason=reason, events=count)
    return count
