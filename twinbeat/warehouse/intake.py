"""Taking source files into the warehouse, each row once."""

import os
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from time import time

import polars as pl
from pydantic import BaseModel

from twinbeat.errors import SourceError
from twinbeat.gates import Verdict
from twinbeat.sources.events import read_events
from twinbeat.sources.items import read_items
from twinbeat.sources.settings import EventSource
from twinbeat.sources.settling import wait_until_quiet
from twinbeat.warehouse.connection import connect, run, transaction
from twinbeat.warehouse.ledger import Entry, Ledger, digest_of, size_in, stat_of
from twinbeat.warehouse.ledger import SourceFile as SourceFile
from twinbeat.warehouse.readings import Delivery, Reading, latest_reading, settle_catalogue
from twinbeat.warehouse.screening import refusal, screen
from twinbeat.workspace import Workspace

EMPTY_FILE = (
    "The file has no bytes, as after a failed export, so its earlier rows are kept. "
    "To remove them all, leave the header in the file."
)

LIVE_LOG_SECONDS = 60


class FileReport(BaseModel):
    """`rows` is the sum of the other counts. All are 0 for a refused or postponed file."""

    source: str
    path: str
    rows: int = 0
    stored: int = 0
    duplicate: int = 0
    filtered: int = 0
    quarantined: int = 0
    refused: str | None = None
    postponed: bool = False
    """The file changed or vanished while it was being read, and is left for next time."""
    verdict: Verdict | None = None


def pending_files(workspace: Workspace) -> list[SourceFile]:
    """What `take_in` has work to do on, catalogues first. A source with no file is listed too."""
    ledger = read_ledger(workspace)
    pending = {file for file in ledger.present if not _up_to_date(ledger, file)}
    # Rows of vanished files go when another file is accepted, so one is read for the purpose.
    accepted = {
        (file.role, file.source): file
        for file in ledger.present
        if file not in pending and not ledger.entries[file].refused
    }
    pending |= {file for file in accepted.values() if ledger.vanished(file)}
    return [file for file in ledger.present if file in pending]


def take_in(workspace: Workspace, file: SourceFile) -> FileReport:
    """Read, gate and store one file. The warehouse is locked only for the storing."""
    if file.missing:
        return FileReport(source=file.source, path=file.path, refused=file.missing)
    with workspace.lock("intake"):
        ledger = read_ledger(workspace)
        settled = [other for other in ledger.present if ledger.stands(other)]
        report = _take_in(ledger, file)
        # What was removed for this file may be in another too, which then gives it back at once.
        for other in _reopened(workspace, settled):
            if ledger.untouched(other):
                _take_in(read_ledger(workspace), other)
        return report


def _take_in(ledger: Ledger, file: SourceFile) -> FileReport:
    workspace, location = ledger.workspace, ledger.location(file)
    postponed = FileReport(source=file.source, path=file.path, postponed=True)
    if file not in ledger.present:
        return postponed
    if ledger.untouched(file) and (ledger.entries[file].refused or not ledger.vanished(file)):
        return _repeat(workspace, ledger.entries[file])  # Another process came first.

    stat = stat_of(location)
    size = size_in(stat)
    with ThreadPoolExecutor(1) as aside:
        digesting = aside.submit(digest_of, location, size)
        rows, verdict, refused = read_and_screen(ledger, file, size)
    entry = ledger.entry_for(file, digest := digesting.result())
    with connect(workspace) as db:
        before = latest_reading(db, entry)
    last_size = before.size if before else 0
    wait_until_quiet(location, ledger.source(file), ledger.replaces(file), last_size)
    if stat_of(location) != stat:
        only_grew = digest_of(location, size) == digest
        if refused or not only_grew or not _is_live_log(ledger, file):
            return postponed
        rows = rows.head(-1)  # It may be cut off. The next run reads the file again.
    entry = Entry(
        **file.model_dump(),
        file=entry.file,
        stat=stat,
        digest=digest,
        settings=ledger.settings(file),
        suite=ledger.suites[file.role],
        refused=refused,
    )
    delivery = None
    if not refused:
        grown = before is not None and digest_of(location, before.size) == before.digest
        delivery = Delivery(ledger, entry, rows, size, continues=before if grown else None)
        delivery.prepare()

    with connect(workspace) as db, transaction(db):
        run(db, "files/save", **entry.model_dump())
        reading = delivery.store(db) if delivery else None
        if refused and file.role == "items":
            settle_catalogue(db, ledger, entry)
    return _report(entry, reading, verdict)


def _is_live_log(ledger: Ledger, file: SourceFile) -> bool:
    """A timed log that an earlier run found growing too. It may never stand still."""
    source = ledger.source(file)
    if not isinstance(source, EventSource) or source.snapshot or source.time is None:
        return False
    mark = ledger.workspace.state / "growing" / sha256(os.fsencode(file.path)).hexdigest()
    if not mark.exists():
        mark.parent.mkdir(exist_ok=True)
        mark.touch()
    return time() - mark.stat().st_mtime >= LIVE_LOG_SECONDS


def read_and_screen(
    ledger: Ledger, file: SourceFile, size: int
) -> tuple[pl.DataFrame, Verdict | None, str | None]:
    """The rows, the gate's verdict on them, and the reason if the file is refused."""
    source, location = ledger.source(file), ledger.location(file)
    try:
        if isinstance(source, EventSource):
            rows = ledger.tombstones.hide(read_events(location, source, ledger.kind))
        else:
            rows = read_items(location, source, ledger.workspace.root)
    except SourceError as error:
        return pl.DataFrame(), None, str(error)
    if not size and ledger.replaces(file):
        return rows, None, EMPTY_FILE
    verdict = screen(ledger.workspace, file.role, file.path, rows)
    return rows, verdict, None if verdict.passed else refusal(verdict, rows)


def read_ledger(workspace: Workspace) -> Ledger:
    settings = workspace.settings()
    with connect(workspace) as db:
        return Ledger(workspace, settings, db)


def _up_to_date(ledger: Ledger, file: SourceFile) -> bool:
    entry = ledger.stands(file)
    if entry is None:
        return False
    stat = stat_of(ledger.location(file))
    if stat == entry.stat:
        return True
    if digest_of(ledger.location(file), size_in(stat)) != entry.digest:
        return False
    with connect(ledger.workspace) as db:
        run(db, "files/touch", file=entry.file, stat=stat, digest=entry.digest)
    return True


def _reopened(workspace: Workspace, among: list[SourceFile]) -> list[SourceFile]:
    with connect(workspace) as db:
        entries = run(db, "files/all").filter("reopened").to_dicts()
    return [place for row in entries if (place := Entry(**row).place) in among]


def _repeat(workspace: Workspace, entry: Entry) -> FileReport:
    with connect(workspace) as db:
        report = _report(entry, None if entry.refused else latest_reading(db, entry), None)
    return report.model_copy(update={"stored": 0, "duplicate": report.stored + report.duplicate})


def _report(entry: Entry, reading: Reading | None, verdict: Verdict | None) -> FileReport:
    names = {"stored", "duplicate", "filtered", "quarantined"}
    counts = reading.model_dump(include=names) if reading else {}
    return FileReport(
        source=entry.source,
        path=entry.path,
        rows=sum(counts.values()),
        refused=entry.refused,
        verdict=verdict,
        **counts,
    )
