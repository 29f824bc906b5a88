"""Storing an accepted file: its rows, its quarantine and the record of the reading."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass

import polars as pl
from pydantic import ValidationError

from twinbeat.core.errors import SourceError
from twinbeat.sources.event_files import read_events
from twinbeat.sources.source_settings import EventSource
from twinbeat.warehouse.connection import Connection, connect, run, scalar
from twinbeat.warehouse.contents import content_of
from twinbeat.warehouse.event_rows import EventWriter, Replaced, events_of
from twinbeat.warehouse.item_rows import add_versions, replace_listings
from twinbeat.warehouse.ledger import READER, Entry, Ledger
from twinbeat.warehouse.ledger import Reading as Reading
from twinbeat.warehouse.ledger import latest_reading as latest_reading
from twinbeat.warehouse.lineage import trace
from twinbeat.warehouse.matching import time_range
from twinbeat.warehouse.screening import FAULTY


@dataclass
class Delivery:
    """A file that passed its gate. `prepare` does the slow work that needs no lock."""

    ledger: Ledger
    entry: Entry
    rows: pl.DataFrame
    size: int
    continues: Reading | None
    """The last reading, if the file still starts with all that it held then."""

    def prepare(self) -> None:
        self.vanished = [
            old.file
            for old in self.ledger.vanished(self.entry.place)
            if old.file != self.entry.file
        ]
        source = self.ledger.source(self.entry.place)
        if isinstance(source, EventSource):
            self.events = events_of(self.rows)
            location = self.ledger.location(self.entry.place)
            self.content = content_of(location, self.size, self.entry.digest)
            self.lineage = trace(self.ledger, self.entry, self.events, self.continues is not None)
            self.replaced = self._replaced(source)
            self.timezone = source.timezone
            self.ordered = source.ordered or (source.time, source.session) != (None, None)

    def store(self, db: Connection) -> Reading:
        entry, rows = self.entry, self.rows
        faulty = rows.filter(FAULTY).select("record", "raw", pl.col("^user$"), reason="fault")
        reading = Reading(
            reading=scalar(db, "files/next_reading"),
            file=entry.file,
            settings=entry.settings,
            size=self.size,
            digest=entry.digest,
            filtered=int(rows["filtered"].sum()),
            quarantined=faulty.height,
        )
        (self._store_events if entry.role == "events" else self._store_items)(db, reading)
        reading.duplicate = rows.height - reading.stored - reading.filtered - reading.quarantined
        run(db, "files/drop", files=self.vanished)
        run(db, "quarantine/clear", files=[entry.file, *self.vanished])
        run(db, "quarantine/add", file=entry.file, faulty=faulty)
        run(db, "files/add_reading", **reading.model_dump())
        return reading

    def _store_events(self, db: Connection, reading: Reading) -> None:
        entry, number, before = self.entry, self.lineage.number, self.lineage.continues
        reading.lineage = reading.reading if number is None else number
        reading.content_size, reading.content_digest, reading.head_digest = self.content
        writer = EventWriter(
            db,
            entry.source,
            entry.file,
            reading.reading,
            reading.lineage,
            self.timezone,
            self.lineage.adjoining,
            self.ordered,
        )
        added = writer.store(self.events, self.replaced)
        reading.stored = added.height
        reading.first_time, reading.last_time = time_range(self.events).values()
        reading.last_record = self.rows["record"][-1] if self.rows.height else None
        if added.height and added["record"][-1] == reading.last_record:
            reading.last_event = added["serial"][-1]
        elif before and before.last_record == reading.last_record:
            reading.last_event = before.last_event

    def _store_items(self, db: Connection, reading: Reading) -> None:
        run(db, "catalogue/clear", files=self.vanished)
        listed = replace_listings(db, self.entry.file, self.rows)
        changed = settle_catalogue(db, self.ledger, self.entry)
        reading.stored = int(listed.is_in(changed.implode()).sum())

    def _replaced(self, source: EventSource) -> Replaced:
        entry, lineage, before = self.entry, self.lineage, self.lineage.continues
        with connect(self.ledger.workspace) as db:
            last = latest_reading(db, entry)
            is_upgrade = last is None or last.reader != READER
            older = run(db, "files/older_readings", lineage=lineage.number, reader=READER)
            outdated = run(
                db,
                "files/outdated_readings",
                file=entry.file,
                lineage=lineage.number,
                source=entry.source,
                settings=entry.settings,
                **time_range(self.events),
            )
        outdated_rows = []
        for settings in map(json.loads, outdated.filter("overlapping")["settings"].unique()):
            # What the old settings cannot read, they gave no events from.
            with suppress(SourceError, ValidationError):
                old = EventSource(name=source.name, path=source.path, **settings["source"])
                rows = read_events(self.ledger.location(entry.place), old, settings["kind"])
                outdated_rows.append(events_of(rows))
        has_grown = before is not None and before.content_size < self.content.content_size
        # Rows that only a new reader finds are no news, so they supersede no post.
        is_reread = before is not None and before.reader != READER and not has_grown
        return Replaced(
            untimed_pairs=not lineage.is_copy,
            whole_file=source.snapshot,
            vanished_files=self.vanished,
            last_event=before.last_event if before and has_grown else None,
            outdated_readings=outdated["reading"].to_list(),
            outdated_rows=outdated_rows,
            held_readings=lineage.held,
            older_readings=older["reading"].to_list() if is_upgrade else [],
            posts_before=-math.inf if is_reread else self.ledger.changed_at(entry.place),
        )


def settle_catalogue(db: Connection, ledger: Ledger, entry: Entry) -> pl.Series:
    """Withdrawals wait until every catalogue file is read, as an item may have moved to one."""
    others = (file for file in ledger.present if file.role == "items" and file != entry.place)
    withdraw = all(file.missing or ledger.untouched(file) for file in others)
    run(db, "inbox/yield_to_files", withdraw=withdraw, changed_at=_changed_at(db, ledger, entry))
    return add_versions(db, withdraw)


def _changed_at(db: Connection, ledger: Ledger, entry: Entry) -> float:
    before = latest_reading(db, entry)
    if before and (before.settings, before.reader) != (entry.settings, READER):
        return -math.inf  # Every row may read differently, and that must undo no post.
    deleted = any(old.file != entry.file for old in ledger.vanished(entry.place))
    return math.inf if deleted else ledger.changed_at(entry.place)
