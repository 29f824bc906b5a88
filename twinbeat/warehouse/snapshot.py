"""The warehouse as it was at one revision, in files that any number of processes can read.

A snapshot is whole, or an increment: only what was added after another.

info.json        what it was made from
partitions/N/    the events, visitor by visitor
window/          those that models learn from, in order of time
*.parquet        the ids, and the catalogue's versions
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from twinbeat.core.bundles import map_bundle
from twinbeat.core.state import restore
from twinbeat.core.storage import finished_folders, read_json
from twinbeat.data.catalogue import Catalogue
from twinbeat.data.dataset import Dataset
from twinbeat.data.event_types import EventTypes
from twinbeat.data.events import Events
from twinbeat.data.kinds import Kind
from twinbeat.data.window import Window

FORMAT = 4
"""Part of what a snapshot's name derives from, so one in another format is never picked up."""


class SnapshotInfo(BaseModel, frozen=True):
    warehouse: str
    """Snapshots with the same value share one id map."""
    revision: int
    stamp: str
    """Tells this revision from one with the same number in a restored warehouse."""
    kind: Kind
    column_types: dict[str, str]
    events: int
    users: int
    items: int
    removed: int
    """Events removed since the warehouse was made."""
    last_serial: int
    newest_time: float | None
    inbox: int = 0
    """The last segment of the inbox that it contains."""
    has_catalogue: bool = False
    types: EventTypes = EventTypes()
    sessionless: list[str] = []
    """These two are its `Conventions`."""
    counts: list[tuple[str | None, str | None, int, int]] = []
    """What those follow from."""
    versions: int = 0
    """Of items."""
    shape: str = ""
    """Stands for all that decides how it reads the warehouse's rows."""
    fingerprints: list[str] = []
    """Of its encoded columns."""
    window: Window = Window()
    base_rows: int = 0
    """The events and versions of the last whole snapshot that it goes on from, or its own."""
    after: str | None = None
    """If it is an increment, the name of the snapshot that it goes on from."""

    @property
    def name(self) -> str:
        """The same for the same content, whether it is whole or an increment."""
        return f"{self.revision:06}-{short_digest(self.stamp, self.shape, self.fingerprints)}"


def short_digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    def __reduce__(self) -> tuple[type["Snapshot"], tuple[Path]]:
        """It goes to a worker as its path, without what it has loaded."""
        return Snapshot, (self.folder,)

    @property
    def name(self) -> str:
        return self.info.name

    @cached_property
    def info(self) -> SnapshotInfo:
        return SnapshotInfo.model_validate(read_json(self.folder / "info.json"))

    def dataset(self) -> Dataset:
        """Of the window. Loaded once, so that the steps of a run share what is derived from it."""
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        info, catalogue = self.info, self.catalogue()
        events = restore(Events, map_bundle(self.folder / "window"))
        if info.after is None and info.window.minute is not None:
            taken = np.bincount(events.item, minlength=info.items) > 0
            catalogue = catalogue.without_dead(info.window.minute, taken)
        return Dataset(info.kind, info.users, info.items, events, catalogue)

    def catalogue(self) -> Catalogue:
        info = self.info
        attributes = self._table("attributes") if info.column_types else pl.DataFrame()
        return Catalogue(self._table("versions"), attributes, info.column_types, info.has_catalogue)

    def partitions(self) -> list[Path]:
        """By rising visitors. There is at least one. Each is read by `read_partition`."""
        return finished_folders(self.folder / "partitions")

    def user_ids(self) -> pl.Series:
        return self._table("users")["id"]

    def item_ids(self) -> pl.Series:
        return self._table("items")["id"]

    def _table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.folder / f"{name}.parquet", glob=False)
