"""Which earlier readings a file of events carries on, whatever it is called now.

A log keeps its lineage when it grows or is renamed, copied or compressed. The file that takes its
name begins another. See docs/data.md.
"""

from dataclasses import dataclass, field, replace
from pathlib import PurePath

import polars as pl

from twinbeat.sources.file_names import live_name, uncompressed_name
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.contents import prefix_digests, starts_with
from twinbeat.warehouse.ledger import READER, Entry, Ledger, Reading, SourceFile, latest_reading
from twinbeat.warehouse.matching import locate

ENOUGH_ROWS = 5
"""Two files can start with fewer equal rows by chance, so their names must then agree too."""


@dataclass(frozen=True)
class Lineage:
    number: int | None
    """None if the file begins a new one."""
    continues: Reading | None = None
    """The longest reading whose bytes the file starts with."""
    held: list[int] = field(default_factory=list)
    """The readings by an older reader whose bytes it starts with, until it has been read anew."""
    is_copy: bool = False
    """Its rows agree with the lineage's as far as both go, so it rewrites none of them."""
    adjoining: list[int] = field(default_factory=list)
    """The rotated log's other lineages that end at its first time, or begin at its last."""


def trace(ledger: Ledger, entry: Entry, events: pl.DataFrame, grown: bool = False) -> Lineage:
    """`grown` says that the file is known to start with all that it held at its last reading."""
    with connect(ledger.workspace) as db:
        last = latest_reading(db, entry)
        readings = run(db, "files/source_readings", source=entry.source, file=entry.file)
    if ledger.replaces(entry.place):  # It holds what its file holds, wherever that came from.
        return Lineage(last.lineage if last else None, last if grown else None)
    history = _History(ledger, entry, readings)
    lineage = _find(history, events, last, grown)
    return replace(lineage, adjoining=history.adjoining(lineage.number, events["time"]))


def _find(history: "_History", events: pl.DataFrame, last: Reading | None, grown: bool) -> Lineage:
    own, readings = history.own, history.readings
    is_current = last is not None and last.reader == READER
    if grown and is_current and own and own == last:
        return Lineage(own.lineage, own, is_copy=history.is_shared(own.lineage))
    location = history.ledger.location(history.entry.place)
    digests = prefix_digests(location, readings["content_size"].to_list())
    held = readings.filter(pl.col("content_digest").is_in(digests))
    if continued := history.longest_continued(held):
        older = held.filter(pl.col("reader") < READER, lineage=continued.lineage)["reading"]
        number, older_held = continued.lineage, [] if is_current else older.to_list()
        return Lineage(number, continued, older_held, history.is_shared(number))
    if not events["time"].count():
        return history.by_rows(events)
    if own is None or own.first_time is None or own.last_time is None:
        return Lineage(own.lineage if own else None)
    times = events["time"].dt.replace_time_zone("UTC")
    begins_anew = ((times > own.first_time) & (times >= own.last_time)).all()
    return Lineage(None if begins_anew else own.lineage)


class _History:
    """The readings of a file's source that had events, oldest first."""

    def __init__(self, ledger: Ledger, entry: Entry, readings: pl.DataFrame) -> None:
        self.ledger, self.entry, self.readings = ledger, entry, readings
        self.own = self._last(file=entry.file)

    def is_shared(self, lineage: int) -> bool:
        return bool((self.readings.filter(lineage=lineage)["file"] != self.entry.file).any())

    def adjoining(self, own: int | None, times: pl.Series) -> list[int]:
        """Rotation splits a log, so equal rows on both sides of the cut are different events."""
        name = _log_name(self.entry.path)
        siblings = (file.path for file in self.ledger.present if _is_numbered(file.path))
        if not times.count() or name not in map(_log_name, siblings):
            return []
        paths = [path for path in self.readings["path"].unique() if _log_name(path) == name]
        times = times.dt.replace_time_zone("UTC")
        start, end, first, last = pl.col("start"), pl.col("end"), times.min(), times.max()
        # The earlier part must begin earlier, or the later one could be a copy of it.
        adjoins = ((start < end) & (end == first)) | ((start == last) & (first != last))
        return (
            self.readings.filter(pl.col("path").is_in(paths), pl.col("lineage").ne_missing(own))
            .group_by("lineage")
            .agg(start=pl.min("first_time"), end=pl.max("last_time"))
            .filter(adjoins)["lineage"]
            .to_list()
        )

    def longest_continued(self, held: pl.DataFrame) -> Reading | None:
        """Of the readings whose bytes the file starts with. Its own last one goes first."""
        if self.own and self.own.reading in held["reading"]:
            return self.own
        for row in held.sort("content_size", "reading", descending=True).iter_rows(named=True):
            reading = Reading(**row)
            if reading.stored + reading.duplicate >= ENOUGH_ROWS or (
                reading == self._last(lineage=reading.lineage) and self._is_heir(reading.lineage)
            ):
                return reading
        return None

    def by_rows(self, events: pl.DataFrame) -> Lineage:
        """For an untimed file with new bytes: a copy, a table that is rewritten, or a new log."""
        own = self.own.lineage if self.own else None
        rotated = self.own is not None and self._was_rotated(self.own)
        lineages = [each for each in self.readings["lineage"].unique() if rotated or each != own]
        for lineage, stored in self._agreeing(events, lineages):
            is_whole = events.height >= stored
            is_enough = min(events.height, stored) >= ENOUGH_ROWS and lineage != own
            if is_enough or (is_whole and (lineage == own or self._is_heir(lineage))):
                return Lineage(lineage, is_copy=True)
        return Lineage(None if rotated else own)

    def _agreeing(self, events: pl.DataFrame, lineages: list[int]) -> list[tuple[int, int]]:
        """Those whose events are the file's as far as both go, and how many they have."""
        if events.is_empty() or not lineages:
            return []
        with connect(self.ledger.workspace) as db:
            first = locate(db, events.head(1)).select("user", "item").row(0, named=True)
            stored = run(db, "events/starting_with", lineages=lineages, **first)
            if stored.is_empty():
                return []
            rows = locate(db, events).select(stored.drop("lineage", "serial").columns)
        agreeing = [
            (log["lineage"][0], log.height)
            for log in stored.partition_by("lineage")
            if log.select(rows.columns).head(rows.height).equals(rows.head(log.height))
        ]
        return sorted(agreeing, key=lambda found: found[::-1], reverse=True)

    def _is_heir(self, lineage: int) -> bool:
        """Whether the names show that this lineage has passed to the file."""
        last = self.readings.filter(lineage=lineage).row(-1, named=True)
        path, origin = self.entry.path, last["path"]
        if last["file"] == self.entry.file:
            return self.own is not None and self.own.lineage == lineage
        if _log_name(path) == _log_name(origin):
            return path != _log_name(path)
        return not starts_with(self.ledger.workspace.root / origin, Reading(**last).content)

    def _was_rotated(self, own: Reading) -> bool:
        """Whether what the file held has moved on, and was not just written over."""
        path, ledger = self.entry.path, self.ledger
        if _is_numbered(path):
            return True
        for other in ledger.present:
            if (other.role, other.source) != ("events", self.entry.source) or other.path == path:
                continue
            is_sibling = _is_numbered(other.path) and _log_name(other.path) == path
            has_taken_over = (is_sibling and not ledger.untouched(other)) or starts_with(
                ledger.location(other), own.content
            )
            if has_taken_over and not self._continues_its_own(other, own):
                return True
        return False

    def _continues_its_own(self, other: SourceFile, own: Reading) -> bool:
        """Whether `other` still holds a different lineage from `own`."""
        entry = self.ledger.entries.get(other)
        last = self._last(file=entry.file) if entry else None
        if last is None or last.lineage == own.lineage:
            return False
        return starts_with(self.ledger.location(other), last.content)

    def _last(self, **where: int) -> Reading | None:
        rows = self.readings.filter(**where).tail(1).to_dicts()
        return Reading(**rows[0]) if rows else None


def _log_name(path: str) -> str:
    """`clicks.csv` for `clicks.csv.1`, `clicks.csv.2.gz` and `clicks.csv-20240501`."""
    file = PurePath(path)
    return str(file.parent / uncompressed_name(live_name(file.name)))


def _is_numbered(path: str) -> bool:
    name = PurePath(path).name
    return live_name(name) != name
