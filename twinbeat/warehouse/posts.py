"""Taking the inbox into the warehouse. Its rows were validated when they were posted."""

from typing import Any

import polars as pl

from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.event_files import EVENTS
from twinbeat.warehouse.connection import (
    Connection,
    advance_revision,
    connect,
    run,
    scalar,
    transaction,
)
from twinbeat.warehouse.event_rows import CONTENT, POSTS, EventWriter
from twinbeat.warehouse.id_map import assign_positions, find_positions
from twinbeat.warehouse.inbox.damaged import keep_damaged
from twinbeat.warehouse.inbox.segments import Batch, Event, Item, Segments, stored_event_id
from twinbeat.warehouse.intake import FileReport, taking_in
from twinbeat.warehouse.item_rows import add_versions
from twinbeat.warehouse.placeholders import watching_placeholders
from twinbeat.warehouse.readings import Reading
from twinbeat.warehouse.tombstones import Tombstones

_EVENTS = {name: EVENTS[name] for name in CONTENT} | {"time": pl.Int64(), "occurrence": pl.Int32()}
_ITEMS = {
    "item": pl.String,
    "title": pl.String,
    "created": pl.Float64,
    "expires": pl.Float64,
    "attributes": pl.String,
    "listed": pl.Boolean,
    "deleted": pl.Boolean,
    "posted_at": pl.Float64,
}


def seal_posts(workspace: BaseWorkspace) -> list[int]:
    """The segments that the warehouse lacks, which hold all that was posted until now."""
    if not (sealed := Segments(workspace.inbox).seal()):
        return []
    with connect(workspace) as db:
        taken = scalar(db, "inbox/taken")
    return [number for number in sealed if number > taken]


def take_in_posts(workspace: BaseWorkspace) -> FileReport:
    """The rows, and how far they reach in the inbox, are stored in one transaction."""
    report = FileReport(source="inbox", path=str(workspace.inbox.relative_to(workspace.root)))
    timed = workspace.settings.posts().timed
    with taking_in(workspace) as ledger:
        if not (numbers := seal_posts(workspace)):
            return report  # Another process came first.
        segments = Segments(workspace.inbox)
        contents = {number: segments.scan(number) for number in numbers}
        damaged = {number: found.damaged for number, found in contents.items() if found.damaged}
        keep_damaged(segments, damaged, ledger.tombstones)
        batches = [batch for found in contents.values() for batch in found.batches]
        report.quarantined = sum(map(len, damaged.values()))
        report.rows = sum(map(len, batches)) + report.quarantined
        with connect(workspace) as db, transaction(db):
            events = _events(_without_retries(db, batches), timed)
            forgotten = Tombstones.read(db).cover_events(events)
            report.filtered = int(forgotten.sum()) + sum(b.filtered_items for b in batches)
            reading = scalar(db, "files/next_reading")
            added = EventWriter(db, "", POSTS, reading).store_posts(events.filter(~forgotten))
            advance_revision(db, serials_used=added)
            report.stored = added + _store_items(db, _items(batches))
            report.duplicate = report.rows - report.stored - report.filtered - report.quarantined
            counts = report.model_dump(include={"stored", "duplicate", "filtered", "quarantined"})
            record = Reading(reading=reading, file=POSTS, settings="", size=0, digest="", **counts)
            run(db, "files/add_reading", **record.model_dump())
            run(db, "inbox/advance", segment=numbers[-1])
    return report


def _without_retries(db: Connection, batches: list[Batch]) -> list[Batch]:
    """A server knows an idempotency key only while the first request is in the inbox."""
    keys = [batch.key if batch.key_expires is None else None for batch in batches]
    incoming = pl.DataFrame({"key": keys}, {"key": pl.String}).drop_nulls()
    if incoming.is_empty():
        return batches
    new = {None, *run(db, "inbox/add_keys", incoming=incoming)["key"]}
    return [batch for batch, key in zip(batches, keys, strict=True) if key in new]


def _events(batches: list[Batch], timed: bool) -> pl.DataFrame:
    rows = [
        (*(event if timed else _untimed(event)), batch.at)
        for batch in batches
        for event in batch.events
    ]
    events = pl.DataFrame(rows, _EVENTS | {"posted_at": pl.Float64()}, orient="row")
    return events.with_columns(
        pl.col("time").cast(EVENTS["time"]), record=pl.int_range(pl.len(), dtype=pl.Int64)
    )


def _untimed(event: Event) -> tuple[Any, ...]:
    """A few times among many rows with none would mislead. An id then tells a retry instead."""
    return tuple((event._asdict() | {"time": None, "event_id": stored_event_id(event)}).values())


def _items(batches: list[Batch]) -> pl.DataFrame:
    """Each item's last state. One that was only withdrawn has null attributes."""
    states: dict[str, tuple[Any, ...]] = {}
    for batch in batches:
        states |= {item.item: (*item, True, False, batch.at) for item in batch.items}
        for item in batch.withdrawn:
            description = states.get(item, (item, None, None, None, None))[: len(Item._fields)]
            states[item] = (*description, False, not batch.items, batch.at)
    return pl.DataFrame(list(states.values()), _ITEMS, orient="row")


def _store_items(db: Connection, items: pl.DataFrame) -> int:
    """Returns how many items changed, apart from those that `keep` filtered out."""
    if items.is_empty():
        return 0
    ids = items["item"]
    located = items.with_columns(assign_positions(db, "item", ids, find_positions(db, "item", ids)))
    with watching_placeholders(db):
        run(db, "inbox/add_items", incoming=located)
        changed = pl.col("item").is_in(add_versions(db, withdraw=False).implode())
    return located.filter(changed & (pl.col("listed") | pl.col("deleted"))).height
