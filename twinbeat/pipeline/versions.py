"""Fitted models on disk. A version never changes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.errors import DamagedError, SettingsError
from twinbeat.core.schema import Section, validate
from twinbeat.core.state import Flat, flatten, restore
from twinbeat.core.storage import FORMAT, read_record, write_json
from twinbeat.data.kinds import Kind
from twinbeat.models.base import Scorer
from twinbeat.pipeline.registry import built_in, load_model
from twinbeat.pipeline.upgrades.old_models import upgraded_fitted
from twinbeat.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from twinbeat.warehouse.snapshot import SnapshotInfo


class ModelVersion(BaseModel, frozen=True):
    format: int = FORMAT
    model: str
    path: str | None = None
    """Of a user's own model, as "package.module:Class"."""
    version: str
    fitted_at: datetime
    seconds: float
    settings: dict[str, Any]
    seed: int
    kind: Kind
    warehouse: str
    revision: int
    last_serial: int
    cutoff: float | None
    """The time of the newest event that it saw."""
    events: int
    users: int
    items: int

    def folder(self, workspace: Workspace) -> Path:
        return workspace.models / self.model / self.version

    def suits(self, data: SnapshotInfo | ModelVersion) -> bool:
        """Whether its positions and values mean the same there."""
        return (self.warehouse, self.kind) == (data.warehouse, data.kind)

    @property
    def scorer_class(self) -> type[Scorer]:
        try:
            return load_model(self.path) if self.path else built_in(self.model)
        except SettingsError as error:
            remedy = "If it is gone for good, take it out of `use`. Run `twinbeat retrain` then."
            raise DamagedError(f"{error} {remedy}") from error

    @property
    def own_settings(self) -> Section:
        return validate(self.scorer_class.Settings, self.settings, f"models.{self.model}.")

    def build(self, fitted: Flat, placed: Flat | None = None) -> Scorer:
        cls = self.scorer_class
        with self._naming_the_remedy():  # A user's own model may have changed since.
            placement = None if placed is None else restore(cls.Placed, placed)
            return cls(self.own_settings, self.kind, restore(cls.Fitted, fitted), placement)

    def load(self, workspace: Workspace) -> Scorer:
        """Not yet placed."""
        return self.build(self.fitted(workspace))

    def write(self, folder: Path, states: dict[str, Any]) -> None:
        for name, state in states.items():
            write_bundle(folder / name, flatten(state))
        write_json(folder / "version.json", self.model_dump(mode="json"))

    def fitted(self, workspace: Workspace, bundle: str = "fitted") -> Flat:
        with self._naming_the_remedy():
            stored = map_bundle(self.folder(workspace) / bundle, verify=True)
        return upgraded_fitted(self.model, stored, self.format)

    @contextmanager
    def _naming_the_remedy(self) -> Iterator[None]:
        try:
            yield
        except (DamagedError, SettingsError) as error:
            raise DamagedError(f"{error} Run `twinbeat retrain --model {self.model}`.") from error

    @staticmethod
    def read(folder: Path) -> ModelVersion:
        return ModelVersion.model_validate(read_record(folder / "version.json"))


def new_version_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
