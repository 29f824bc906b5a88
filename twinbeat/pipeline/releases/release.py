"""A release on disk.

manifest.json          what it was made from
directory/             ids, titles, histories, events, eligibility
neighbours/            the blend's best neighbours of each item
models/NAME/fitted/    its own copy of the model version
models/NAME/placed/    the new arrivals
"""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from twinbeat.core.bundles import is_whole, map_bundle
from twinbeat.core.errors import DamagedError
from twinbeat.core.rows import Arrays
from twinbeat.core.storage import FORMAT, read_record
from twinbeat.data.event_types import PostRules
from twinbeat.data.kinds import Kind
from twinbeat.models.base import Model
from twinbeat.pipeline.releases.upgrades import upgraded_logs, upgraded_lookups
from twinbeat.pipeline.training.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.lookups import Lookups
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.stored import StoredNeighbours

if TYPE_CHECKING:
    from twinbeat.data.user_logs import UserLogs


class Manifest(BaseModel, frozen=True):
    format: int = FORMAT
    name: str
    drafted_at: datetime
    snapshot: str
    kind: Kind
    last_serial: int
    events: int
    users: int
    items: int
    eligible: int
    next_expiry: float | None
    """When the wall clock next changes which items are eligible."""
    rules: dict[str, Any]
    models: dict[str, ModelVersion]
    column_types: dict[str, str] = {}
    inbox: int = 0
    """The last segment of the inbox that it contains."""
    revision: int = 0
    """Of the warehouse."""
    posts: PostRules | None = None
    warnings: list[str] = []


@dataclass(frozen=True)
class Release:
    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.model_validate(read_record(self.folder / "manifest.json"))

    @property
    def lookups(self) -> Path:
        return self.folder / "directory"

    @property
    def neighbours(self) -> Path:
        return self.folder / "neighbours"

    def fitted(self, model: str) -> Path:
        return self.folder / "models" / model / "fitted"

    def placed(self, model: str) -> Path:
        return self.folder / "models" / model / "placed"

    def is_whole(self) -> bool:
        try:
            models = self.manifest.models
        except (FileNotFoundError, DamagedError):
            return False
        return all(
            map(
                is_whole,
                (
                    self.lookups,
                    self.neighbours,
                    *map(self.fitted, models),
                    *map(self.placed, models),
                ),
            )
        )

    def open(self, stored_neighbours: bool = True) -> Recommender:
        """Everything is mapped now, so that the answers outlive the pruning of the files."""
        manifest = self.manifest
        arrays = {
            name: (self._map_fitted(version), map_bundle(self.placed(name)))
            for name, version in manifest.models.items()
        }
        lookups = Lookups.unpack(self._map_lookups()).at(time.time())
        if stored_neighbours and (table := map_bundle(self.neighbours)):
            stored = StoredNeighbours(*(table[name] for name in StoredNeighbours._fields))
            lookups = replace(lookups, inventory=replace(lookups.inventory, stored=stored))
        return Recommender(manifest.name, manifest.kind, lookups, _Models(manifest.models, arrays))

    def logs(self) -> UserLogs:
        from twinbeat.data.user_logs import UserLogs  # Only a server needs them.

        arrays, kind = self._map_lookups(), self.manifest.kind
        return UserLogs.unpack(
            arrays if self.manifest.format > 1 else upgraded_logs(arrays, kind), kind
        )

    def _map_lookups(self) -> Arrays:
        arrays = map_bundle(self.lookups)
        return arrays if self.manifest.format > 1 else upgraded_lookups(arrays)

    def _map_fitted(self, version: ModelVersion) -> Arrays:
        """Releases share their copy, so if it is damaged only the version's own can stand in."""
        try:
            return map_bundle(self.fitted(version.model))
        except DamagedError:
            return version.fitted(Workspace(self.folder.parents[2]))


class _Models(Mapping[str, Model[Any]]):
    """Imports a model's code when it is first asked for."""

    def __init__(
        self, versions: dict[str, ModelVersion], arrays: dict[str, tuple[Arrays, Arrays]]
    ) -> None:
        self._versions, self._arrays = versions, arrays
        self._built: dict[str, Model[Any]] = {}

    def __getitem__(self, name: str) -> Model[Any]:
        if name not in self._built:
            self._built[name] = self._versions[name].build(*self._arrays[name]).among(self)
        return self._built[name]

    def __contains__(self, name: object) -> bool:
        return name in self._versions

    def __iter__(self) -> Iterator[str]:
        return iter(self._versions)

    def __len__(self) -> int:
        return len(self._versions)
