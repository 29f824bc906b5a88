"""Which source files exist, and what the warehouse remembers of each."""

import hashlib
import json
import time
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path
from typing import Literal

import polars as pl
from pydantic import BaseModel

from twinbeat.core.errors import SourceError
from twinbeat.core.gates import suite_digest
from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.files import find_files
from twinbeat.sources.input_settings import InputSettings
from twinbeat.sources.source_settings import EventSource, ItemSource
from twinbeat.warehouse.connection import Connection, run
from twinbeat.warehouse.contents import Content
from twinbeat.warehouse.matching import POSTS
from twinbeat.warehouse.tombstones import Tombstones

Role = Literal["events", "items"]

READER = 1
"""Raise it when the same bytes and settings may give other rows. Each file is then read again."""

NO_FILE = "No file matches this path. Put one there, or correct `path` in twinbeat.toml."


class SourceFile(BaseModel, frozen=True):
    role: Role
    source: str
    path: str
    """Relative to the workspace, if the file is inside it."""
    missing: str | None = None
    """Why the source has no file. `path` is then the source's own."""


class Entry(BaseModel):
    """A row of the `files` table."""

    file: int
    role: Role
    source: str
    path: str
    stat: str = ""
    digest: str = ""
    settings: str = ""
    suite: str = ""
    refused: str | None = None
    reopened: bool = False
    dropped: bool = False
    reader: int = READER

    @property
    def place(self) -> SourceFile:
        return SourceFile(role=self.role, source=self.source, path=self.path)


class Reading(BaseModel):
    """A row of the `readings` table."""

    reading: int
    file: int
    settings: str
    size: int
    digest: str
    stored: int = 0
    duplicate: int = 0
    filtered: int
    quarantined: int
    first_time: datetime | None = None
    last_time: datetime | None = None
    last_record: int | None = None
    last_event: int | None = None
    day: date | None = None
    reader: int = READER
    lineage: int = POSTS
    content_size: int = 0
    content_digest: str = ""
    head_digest: str = ""

    @property
    def content(self) -> Content:
        return Content(self.content_size, self.content_digest, self.head_digest)


def latest_reading(db: Connection, entry: Entry) -> Reading | None:
    rows = run(db, "files/latest_reading", file=entry.file).to_dicts()
    return Reading(**rows[0]) if rows else None


class SiblingCache:
    """Spares each of many cut files from reading all the others of its source again.

    Keep it for one run only: a file gives other rows once a user is forgotten, for example.
    """

    def __init__(self) -> None:
        self.rows: dict[tuple[str, ...], pl.DataFrame | None] = {}


class Ledger:
    """The files on disk beside those in the warehouse, as both were when it was made."""

    def __init__(self, workspace: BaseWorkspace, settings: InputSettings, db: Connection) -> None:
        self.workspace = workspace
        self.kind = settings.kind
        self.sources: dict[tuple[Role, str], EventSource | ItemSource] = {}
        self.sources |= {("items", source.name): source for source in settings.items}
        self.sources |= {("events", source.name): source for source in settings.events}
        self.suites = {
            role: suite_digest(workspace.expectations, role) for role in ("events", "items")
        }
        self.present = dict.fromkeys(file for key in self.sources for file in self._find(*key))
        self.tombstones = Tombstones.read(db)
        entries = (Entry(**row) for row in run(db, "files/all").iter_rows(named=True))
        self.entries = {entry.place: entry for entry in entries}
        self.cache = SiblingCache()

    def source(self, file: SourceFile) -> EventSource | ItemSource:
        return self.sources[file.role, file.source]

    def settings(self, file: SourceFile) -> str:
        """How the file is read. Defaults are left out, so that a new option changes nothing."""
        unread = {"name", "path", "ordered"}
        options = self.source(file).model_dump(exclude=unread, exclude_defaults=True)
        kind = self.kind if file.role == "events" else None
        return json.dumps({"kind": kind, "source": options}, sort_keys=True)

    def location(self, file: SourceFile) -> Path:
        return self.workspace.root / file.path

    def changed_at(self, file: SourceFile) -> float:
        """When it was written or put in place, to weigh it against posts."""
        with suppress(OSError):
            return self.location(file).stat().st_ctime
        return time.time()

    def stands(self, file: SourceFile) -> Entry | None:
        """The file's entry, if its outcome holds for as long as the content is the same."""
        entry = self.entries.get(file)
        if not entry or entry.reopened or entry.dropped:
            return None
        if entry.reader != READER or entry.settings != self.settings(file):
            return None
        return None if entry.refused and entry.suite != self.suites[file.role] else entry

    def untouched(self, file: SourceFile) -> bool:
        entry = self.stands(file)
        return entry is not None and entry.stat == stat_of(self.location(file))

    def entry_for(self, file: SourceFile, digest: str) -> Entry:
        """The file's own entry, else the one it had before it or its source was renamed."""
        if file in self.entries:
            return self.entries[file]
        for old in self._absent(file.role):
            renamed = (old.role, old.source) not in self.sources
            same_content = old.digest == digest and (renamed or old.source == file.source)
            if same_content or (renamed and old.path == file.path):
                return old.model_copy(update={"source": file.source, "path": file.path})
        number = max((entry.file for entry in self.entries.values()), default=-1) + 1
        return Entry(file=number, role=file.role, source=file.source, path=file.path)

    def claim(self, file: SourceFile, digest: str) -> Entry:
        """`entry_for`, remembered so that no other file is given the same entry."""
        entry = self.entry_for(file, digest)
        others = {place: old for place, old in self.entries.items() if old.file != entry.file}
        self.entries = others | {file: entry}
        return entry

    def replaces(self, file: SourceFile) -> bool:
        """Whether each reading takes the place of the last, as in a catalogue but not a log."""
        source = self.source(file)
        return isinstance(source, ItemSource) or source.snapshot

    def vanished(self, file: SourceFile) -> list[Entry]:
        """The files whose rows go once `file` is accepted."""
        if not self.replaces(file):
            return []
        return [
            old
            for old in self._absent(file.role)
            if not old.dropped
            and (
                old.source == file.source
                or (file.role == "items" and (old.role, old.source) not in self.sources)
            )
        ]

    def _absent(self, role: Role) -> list[Entry]:
        return [
            entry
            for place, entry in self.entries.items()
            if entry.role == role and place not in self.present
        ]

    def _find(self, role: Role, name: str) -> list[SourceFile]:
        root, source = self.workspace.root, self.sources[role, name]
        try:
            paths, reason = find_files(root, source), NO_FILE
        except SourceError as error:
            paths, reason = [], str(error)
        shown = (path.relative_to(root) if path.is_relative_to(root) else path for path in paths)
        found = [SourceFile(role=role, source=name, path=str(path)) for path in shown]
        return found or [SourceFile(role=role, source=name, path=source.path, missing=reason)]


def stat_of(path: Path) -> str:
    """Changes with any write, even one that keeps the size and restores the modification time."""
    with suppress(OSError):
        status = path.stat()
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
    return ""


def size_in(stat: str) -> int:
    return int(stat.partition(" ")[0] or 0)


def digest_of(path: Path, size: int) -> str:
    """Of the first `size` bytes, so that it stands for no more than was there to be read."""
    with suppress(OSError), path.open("rb") as stream:
        digest = hashlib.sha256()
        while block := stream.read(min(1 << 20, size - stream.tell())):
            digest.update(block)
        return digest.hexdigest()
    return ""  # The reader will say what is wrong with it.
