"""A release on disk.

manifest.json          what it was made from
directory/             ids, the catalogue, every visitor's events, eligibility
tallies/               what the next refresh goes on from
neighbours/            the blend's best neighbours of each item
models/NAME/fitted/    its own copy of the model version
models/NAME/placed/    the new arrivals
"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from twinbeat.core.bundles import is_whole, map_bundle
from twinbeat.core.errors import DamagedError
from twinbeat.core.state import Flat, restore
from twinbeat.core.storage import FORMAT, read_record
from twinbeat.data.event_types import PostRules
from twinbeat.data.kinds import Kind
from twinbeat.pipeline.registry import PATHS, in_order
from twinbeat.pipeline.upgrades.old_lookups import upgraded_lookups, upgraded_neighbours
from twinbeat.pipeline.upgrades.old_models import upgraded_fitted, upgraded_placed
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.ensemble import Scorers
from twinbeat.ranking.lookups import Lookups
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.stored import StoredNeighbours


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

    @property
    def tallies(self) -> Path:
        return self.folder / "tallies"

    @property
    def needs_all_data(self) -> Path:
        """This file exists if one of its models cannot `update`."""
        return self.folder / "needs-all-data"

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
        manifest, lookups = self.manifest, self.read_lookups().at(time.time())
        states = {
            name: (self.fitted_or_original(version), self.read_placed(name))
            for name, version in manifest.models.items()
        }
        scorers = Scorers(in_order(states), lambda name: manifest.models[name].build(*states[name]))
        if stored_neighbours and (stored := self.read_neighbours()).layers:
            lookups = replace(lookups, inventory=replace(lookups.inventory, stored=stored))
        return Recommender(manifest.name, manifest.kind, lookups, scorers, tuple(PATHS))

    def read_lookups(self) -> Lookups:
        """As they were when it was drafted."""
        stored, manifest = map_bundle(self.lookups), self.manifest
        return restore(Lookups, upgraded_lookups(stored, manifest.kind, manifest.format))

    def read_neighbours(self) -> StoredNeighbours:
        stored = upgraded_neighbours(map_bundle(self.neighbours), self.manifest.format)
        return restore(StoredNeighbours, stored)

    def read_fitted(self, model: str, verify: bool = False) -> Flat:
        return upgraded_fitted(model, map_bundle(self.fitted(model), verify), self.manifest.format)

    def read_placed(self, model: str) -> Flat:
        return upgraded_placed(model, map_bundle(self.placed(model)), self.manifest.format)

    def fitted_or_original(self, version: ModelVersion, verify: bool = False) -> Flat:
        """Releases share their copy, so if it is damaged only the version's own can stand in."""
        try:
            return self.read_fitted(version.model, verify)
        except DamagedError:
            return version.fitted(Workspace(self.folder.parents[2]))
