"""How much a catalogue or snapshot source would lose if a file were accepted."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import polars as pl

from twinbeat.warehouse.connection import connect, run, scalar
from twinbeat.warehouse.event_rows import USABLE, events_of
from twinbeat.warehouse.item_rows import listings_of
from twinbeat.warehouse.ledger import Ledger, SourceFile, stat_of

FEWEST_HELD = 20
"""The share is taken of at least this many, so that a tiny file can be edited freely."""
NOTABLE_SHARE = 0.1
"""A file that loses more of its own rows is judged together with its source's other files."""

Reader: TypeAlias = Callable[[SourceFile], pl.DataFrame | None]
"""A file's rows, or None if it would be refused for faults of its own."""

_EVENT_KEY = ["user", "item", "session", "type", "event_id", "time", "occurrence"]


@dataclass(frozen=True)
class Loss:
    held: int = 0
    left: int = 0

    @property
    def share(self) -> float:
        if self.held and not self.left:
            return 1.0
        return max(self.held - self.left, 0) / max(self.held, FEWEST_HELD)


def measure_loss(ledger: Ledger, file: SourceFile, rows: pl.DataFrame, read: Reader) -> Loss:
    if not ledger.replaces(file):
        return Loss()
    going = {ledger.entry_for(file, "").file, *(old.file for old in ledger.vanished(file))}
    paths = {
        entry.file: entry.path
        for entry in ledger.entries.values()
        if entry.file in going or (entry.role, entry.source) == (file.role, file.source)
    }
    if not paths:
        return Loss()
    measure = _loss_of_items if file.role == "items" else _loss_of_events
    return measure(ledger, file, rows, paths, going, read)


def _loss_of_items(
    ledger: Ledger,
    file: SourceFile,
    rows: pl.DataFrame,
    paths: Mapping[int, str],
    going: set[int],
    read: Reader,
) -> Loss:
    now = time.time()
    with connect(ledger.workspace) as db:
        if list(paths.values()) == [file.path] and not rows["listed"].has_nulls():
            # The usual case, a source of one sound file, needs only counts.
            count = scalar(db, "catalogue/count_open", file=next(iter(paths)), now=now)
            left = _count_items({file.path: listings_of(_item_columns(rows))}, now)
            if count - left <= NOTABLE_SHARE * count:
                return Loss(count, left)
        stored = run(db, "catalogue/listings", files=list(paths))
    held = {paths[key[0]]: part for key, part in stored.partition_by("file", as_dict=True).items()}
    own = stored.filter(pl.col("file").is_in(going))
    gone = {paths[number] for number in going if number in paths}
    after = {path: part for path, part in held.items() if path not in gone}
    after[file.path] = _listings(rows, stored)
    loss = Loss(_count_items(held, now), _count_items(after, now))
    if loss.held - loss.left <= NOTABLE_SHARE * own.select(_is_open(now).sum()).item():
        return loss
    pending = [
        other
        for other in siblings(ledger, file)
        if not ledger.untouched(other) or ledger.entries[other].refused
    ]
    for path, found in _read_all(ledger, pending, read, _item_columns).items():
        after[path] = _listings(found, stored)
    return Loss(loss.held, _count_items(after, now))


def _item_columns(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("item", "listed", "expires")


def _listings(rows: pl.DataFrame, stored: pl.DataFrame) -> pl.DataFrame:
    """An item whose rows are quarantined stays as it was."""
    unchanged = stored.join(rows.filter(pl.col("listed").is_null()), "item", "semi")
    return pl.concat([_item_columns(unchanged), listings_of(_item_columns(rows))])


def _count_items(listings: Mapping[str, pl.DataFrame], now: float) -> int:
    """The last file by path describes an item."""
    if not listings:
        return 0
    rows = pl.concat(_item_columns(listings[path]) for path in sorted(listings))
    if rows["item"].n_unique() < rows.height:
        rows = rows.filter(pl.col("item").is_last_distinct())
    return int(rows.select(_is_open(now).sum()).item())


def _is_open(now: float) -> pl.Expr:
    return pl.col("listed") & (pl.col("expires") > now).fill_null(True)


def _loss_of_events(
    ledger: Ledger,
    file: SourceFile,
    rows: pl.DataFrame,
    paths: Mapping[int, str],
    going: set[int],
    read: Reader,
) -> Loss:
    with connect(ledger.workspace) as db:
        counts = dict(run(db, "screening/events_by_file", files=list(paths)).iter_rows())
        own, held = sum(counts.get(number, 0) for number in going), sum(counts.values())
        lost = own - rows.select(USABLE.sum()).item()
        if lost <= NOTABLE_SHARE * own:
            return Loss(held, held - lost)
        held = scalar(db, "screening/distinct_events", files=list(paths))
    # Unchanged files are read too: a timed row that two files have is stored for only one of them.
    found = _read_all(ledger, siblings(ledger, file), read, _event_keys)
    refused = (n for n, path in paths.items() if n not in going and path not in found)
    left = pl.concat([_event_keys(rows), *found.values()]).n_unique()
    return Loss(held, left + sum(counts.get(number, 0) for number in refused))


def _event_keys(rows: pl.DataFrame) -> pl.DataFrame:
    return events_of(rows).select(_EVENT_KEY).hash_rows().to_frame()


def siblings(ledger: Ledger, file: SourceFile) -> list[SourceFile]:
    """The other files of its source."""
    source = file.role, file.source
    return [f for f in ledger.present if (f.role, f.source) == source and f != file]


def _read_all(
    ledger: Ledger,
    files: list[SourceFile],
    read: Reader,
    reduce: Callable[[pl.DataFrame], pl.DataFrame],
) -> dict[str, pl.DataFrame]:
    """By path, without the files that would be refused."""
    earlier, found = ledger.cache.rows, {}
    ledger.cache.rows = latest = {}
    for file in files:
        location = ledger.location(file)
        key = str(location), stat_of(location), ledger.settings(file), ledger.suites[file.role]
        if key in earlier:
            latest[key] = earlier[key]
        else:
            latest[key] = None if (rows := read(file)) is None else reduce(rows)
        if (reduced := latest[key]) is not None:
            found[file.path] = reduced
    return found
