"""The warehouse as it was at one revision, in files that any number of processes can read."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from twinbeat.core.storage import read_json
from twinbeat.data.catalogue import Catalogue
from twinbeat.data.dataset import Dataset
from twinbeat.data.event_types import EventTypes
from twinbeat.data.events import Events
from twinbeat.data.kinds import Kind

FORMAT = 3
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


@dataclass(frozen=True)
class Snapshot:
    folder: Path

    def __reduce__(self) -> tuple[type["Snapshot"], tuple[Path]]:
        """It goes to a worker as its path, without what it has loaded."""
        return Snapshot, (self.folder,)

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def info(self) -> SnapshotInfo:
        return SnapshotInfo.model_validate(read_json(self.folder / "info.json"))

    def dataset(self) -> Dataset:
        """Loaded once, so that the steps of a run share it and what is derived from it."""
        return self._dataset

    @cached_property
    def _dataset(self) -> Dataset:
        info = self.info
        events = Events(*(np.load(self.folder / f"{field.name}.npy") for field in fields(Events)))
        attributes = self._table("attributes") if info.column_types else pl.DataFrame()
        catalogue = Catalogue(
            self._table("versions"), attributes, info.column_types, info.has_catalogue
        )
        return Dataset(info.kind, info.users, info.items, events, catalogue)

    def marks(self) -> pl.DataFrame:
        """Row for row with the log: what tells its events from a post. See `UserLogs`."""
        return self._table("marks")

    def user_ids(self) -> pl.Series:
        return self._table("users")["id"]

    def item_ids(self) -> pl.Series:
        return self._table("items")["id"]

    def _table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.folder / f"{name}.parquet", glob=False)
