"""Taking source files into the warehouse, each row once."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from hashlib import sha256
from time import time

import polars as pl
from pydantic import BaseModel

from twinbeat.core.errors import SourceError
from twinbeat.core.gates import Verdict
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.event_files import read_events
from twinbeat.sources.item_files import read_items
from twinbeat.sources.settling import wait_until_quiet
from twinbeat.sources.source_settings import EventSource
from twinbeat.warehouse.connection import connect, run, transaction
from twinbeat.warehouse.itemless import record_blanks
from twinbeat.warehouse.ledger import Entry, Ledger, digest_of, size_in, stat_of
from twinbeat.warehouse.ledger import SiblingCache as SiblingCache
from twinbeat.warehouse.ledger import SourceFile as SourceFile
from twinbeat.warehouse.losses import Loss, measure_loss
from twinbeat.warehouse.placeholders import mark_placeholders, watching_placeholders
from twinbeat.warehouse.readings import Delivery, Reading, latest_reading, settle_catalogue
from twinbeat.warehouse.retries import LossRefusals, record_loss, source_state
from twinbeat.warehouse.screening import is_only_loss, refusal, screen, waive_loss
from twinbeat.warehouse.variants import merge_file

EMPTY_FILE = (
    "The file has no bytes, as after a failed export, so its earlier rows are kept. "
    "To remove them all, leave the header in the file and run `twinbeat ingest --force`."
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
    forced: bool = False
    """It was accepted only because of `force`."""
    verdict: Verdict | None = None


def pending_files(workspace: BaseWorkspace, force: bool = False) -> list[SourceFile]:
    """What `take_in` has work to do on, catalogues first. A source with no file is listed too."""
    ledger = read_ledger(workspace)
    losses = LossRefusals.read(ledger)
    pending = {f for f in ledger.present if losses.is_due(f, force) or not _up_to_date(ledger, f)}
    # Rows of vanished files go when another file is accepted, so one is read for the purpose,
    # unless one has been refused for that already.
    refusing = {(file.role, file.source) for file in losses.states}
    accepted = {
        (file.role, file.source): file
        for file in ledger.present
        if file not in pending and not ledger.entries[file].refused
    }
    pending |= {f for key, f in accepted.items() if key not in refusing and ledger.vanished(f)}
    return [file for file in ledger.present if file in pending]


def take_in(
    workspace: BaseWorkspace,
    file: SourceFile,
    force: bool = False,
    cache: SiblingCache | None = None,
) -> FileReport:
    """Read, gate and store one file. `force` accepts a large loss, and waives nothing else.

    Pass the same `cache` for all the files of one run.
    """
    if file.missing:
        return FileReport(source=file.source, path=file.path, refused=file.missing)
    with taking_in(workspace) as ledger:
        ledger.cache = cache or ledger.cache
        return _take_in(ledger, file, force)


@contextmanager
def taking_in(workspace: BaseWorkspace) -> Iterator[Ledger]:
    """Hold the intake lock, and then read again the files that the block has reopened.

    What was removed for one file may be in another too, which then gives it back at once.
    """
    with workspace.lock("intake"):
        ledger = read_ledger(workspace)
        settled = [other for other in ledger.present if ledger.stands(other)]
        yield ledger
        for other in _reopened(workspace, settled):
            if ledger.untouched(other):
                _take_in(read_ledger(workspace), other)


def _take_in(ledger: Ledger, file: SourceFile, force: bool = False) -> FileReport:
    """The warehouse is locked only for the storing."""
    workspace, location = ledger.workspace, ledger.location(file)
    postponed = FileReport(source=file.source, path=file.path, postponed=True)
    if file not in ledger.present:
        return postponed
    done = ledger.untouched(file) and (ledger.entries[file].refused or not ledger.vanished(file))
    if done and not LossRefusals.read(ledger).is_due(file, force):
        return _repeat(workspace, ledger.entries[file])  # Another process came first.

    state = source_state(ledger, file)
    stat = stat_of(location)
    size = size_in(stat)
    with ThreadPoolExecutor(1) as aside:
        digesting = aside.submit(digest_of, location, size)
        rows, verdict, refused = read_and_screen(ledger, file, size)
    for_loss = verdict is not None and is_only_loss(verdict)
    if verdict and for_loss and force:
        verdict, refused = waive_loss(verdict), None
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
        record_loss(db, entry.file, state if refused and for_loss else None)
        with watching_placeholders(db) if file.role == "items" else nullcontext():
            reading = delivery.store(db) if delivery else None
        if not refused and file.role == "events":
            record_blanks(db, entry.file, rows)
        if refused and file.role == "items":
            settle_catalogue(db, ledger, entry)
    return _report(entry, reading, verdict).model_copy(update={"forced": for_loss and force})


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
    ledger: Ledger, file: SourceFile, size: int, with_loss: bool = True
) -> tuple[pl.DataFrame, Verdict | None, str | None]:
    """The rows, the gate's verdict on them, and the reason if the file is refused."""
    workspace, source, location = ledger.workspace, ledger.source(file), ledger.location(file)
    try:
        if isinstance(source, EventSource):
            rows = mark_placeholders(workspace, read_events(location, source, ledger.kind))
            rows = ledger.tombstones.hide(rows)
        else:
            rows = merge_file(read_items(location, source, workspace.root), location, source)
    except SourceError as error:
        return pl.DataFrame(), None, str(error)
    if not size and ledger.replaces(file):
        return rows, None, EMPTY_FILE
    loss = measure_loss(ledger, file, rows, partial(_sound_rows, ledger)) if with_loss else Loss()
    verdict = screen(workspace, file.role, file.path, rows, file.source, loss)
    if verdict.passed:
        return rows, verdict, None
    return rows, verdict, refusal(workspace, file.role, verdict, rows, file.source, loss)


def _sound_rows(ledger: Ledger, file: SourceFile) -> pl.DataFrame | None:
    size = size_in(stat_of(ledger.location(file)))
    rows, _, refused = read_and_screen(ledger, file, size, with_loss=False)
    return None if refused else rows


def read_ledger(workspace: BaseWorkspace) -> Ledger:
    settings = workspace.settings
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


def _reopened(workspace: BaseWorkspace, among: list[SourceFile]) -> list[SourceFile]:
    with connect(workspace) as db:
        entries = run(db, "files/all").filter("reopened").to_dicts()
    return [place for row in entries if (place := Entry(**row).place) in among]


def _repeat(workspace: BaseWorkspace, entry: Entry) -> FileReport:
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
