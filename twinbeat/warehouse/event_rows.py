"""Which of a file's events are new, and which stored events it replaces. See docs/data.md."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import xor

import polars as pl

from twinbeat.warehouse.connection import Connection, advance_revision, run, scalar
from twinbeat.warehouse.event_ids import VISIT, without_resent
from twinbeat.warehouse.id_map import assign_positions
from twinbeat.warehouse.matching import POSTS as POSTS
from twinbeat.warehouse.matching import Matcher, locate

CONTENT = ["user", "item", "session", "type", "event_id", "time", "value"]
USABLE = ~pl.col("filtered") & pl.col("fault").is_null()


@dataclass(frozen=True)
class Replaced:
    """What a reading takes the place of."""

    untimed_pairs: bool = True
    """Its lineage's earlier rows for the pairs that it names."""
    whole_file: bool = False
    vanished_files: list[int] = field(default_factory=list)
    last_event: int | None = None
    """The event from what was the last line, before the file grew."""
    outdated_readings: list[int] = field(default_factory=list)
    """The source's readings under other settings."""
    outdated_rows: list[pl.DataFrame] = field(default_factory=list)
    """The file's events as those settings would give them."""
    held_readings: list[int] = field(default_factory=list)
    """Readings by an older reader, all of whose bytes the file still holds."""
    older_readings: list[int] = field(default_factory=list)
    """Its lineage's readings by an older reader, which may have doubled events."""
    posts_before: float = -math.inf
    """When the file changed. Its new untimed rows supersede earlier posts of their pairs."""


def events_of(rows: pl.DataFrame) -> pl.DataFrame:
    """The usable rows, each event once, with the `occurrence` that tells repeats apart."""
    events = rows.lazy().filter(USABLE).select("record", *CONTENT).collect()
    events = events.with_columns(pl.col("value").fill_null(1.0))
    if events["event_id"].count():
        events = without_resent(events)
    key = events.select(CONTENT if events["time"].count() else ["user", "item", VISIT])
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


@dataclass(frozen=True)
class EventWriter:
    """Stores one reading of one file, inside the caller's transaction."""

    db: Connection
    source: str
    file: int
    reading: int
    lineage: int = POSTS
    timezone: str = "UTC"
    adjoining: Sequence[int] = ()
    ordered: bool = True
    """Whether the order of the rows means something."""

    @property
    def _matcher(self) -> Matcher:
        return Matcher(self.db, self.source, self.lineage, self.timezone, self.adjoining)

    def store(self, events: pl.DataFrame, replaced: Replaced) -> pl.DataFrame:
        """Returns the `record` and `serial` of each event that was added."""
        removed = self._remove(self._serials_of(replaced.vanished_files), "file_vanished")
        located, matcher = locate(self.db, events), self._matcher
        matched = matcher.exact(located)
        for reason, doomed in self._displaced(located, matched, replaced).items():
            removed += self._remove(doomed, reason)
            matched = matched.join(doomed, on="serial", how="anti")
        matched = matcher.with_resaved(located, matched)
        confirmed = matched.filter(pl.col("reading").is_in(replaced.outdated_readings))
        if confirmed.height:
            run(self.db, "events/confirm", reading=self.reading, confirmed=confirmed)
        resent, twins = matcher.resent(located, matched), matcher.twins(located, matched)
        repeats = pl.concat([matched["record"], resent["record"], twins])
        is_new = ~events["record"].is_in(repeats.implode())
        removed += self._supersede_posts(located.filter(is_new), replaced.posts_before)
        added = self._add(events.filter(is_new), located.filter(is_new))
        if removed or added.height:
            advance_revision(self.db, serials_used=added.height)
        return added

    def store_posts(self, events: pl.DataFrame) -> int:
        """Posts replace nothing. Returns how many were new; the caller advances the revision."""
        is_first = pl.struct("event_id", "user", "item").is_first_distinct()
        events = events.filter(pl.col("event_id").is_null() | is_first)
        located = locate(self.db, events)
        matched = self._matcher.exact(located)
        named = run(self.db, "inbox/match_ids", incoming=located)
        twins = self._matcher.twins(located, matched)
        repeats = pl.concat([matched["record"], named["record"], twins])
        is_new = ~events["record"].is_in(repeats.implode())
        return self._add(events.filter(is_new), located.filter(is_new)).height

    def add(self, events: pl.DataFrame) -> None:
        """Store events that are known to be new. The caller advances the revision."""
        self._add(events, locate(self.db, events))

    def _displaced(
        self, located: pl.DataFrame, matched: pl.DataFrame, replaced: Replaced
    ) -> dict[str, pl.DataFrame]:
        """The serials to remove, by reason."""
        suspects, matcher = {}, self._matcher
        if replaced.outdated_rows:
            tables = (locate(self.db, rows) for rows in replaced.outdated_rows)
            given = pl.concat(matcher.with_resaved(rows, matcher.exact(rows)) for rows in tables)
            outdated = pl.col("reading").is_in(replaced.outdated_readings)
            suspects["settings_changed"] = given.filter(outdated).select("serial")
        if readings := replaced.held_readings:
            suspects["misread"] = run(self.db, "events/of_readings", readings=readings)
        if replaced.last_event is not None:
            suspects["cut_off"] = pl.DataFrame({"serial": [replaced.last_event]})
        if replaced.whole_file:
            suspects["replaced"] = self._serials_of([self.file])
        displaced = {
            reason: serials.join(matched, on="serial", how="anti")
            for reason, serials in suspects.items()
        }
        if replaced.untimed_pairs and located["time"].has_nulls():
            displaced["rewritten"] = run(
                self.db, "events/rewritten", lineage=self.lineage, incoming=located, matched=matched
            )
        if replaced.older_readings:
            displaced["doubled"] = matcher.doubled(located, matched, replaced.older_readings)
        return displaced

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
            assign_positions(self.db, "user", events["user"], located["user"], self.ordered),
            assign_positions(self.db, "item", events["item"], located["item"], self.ordered),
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
