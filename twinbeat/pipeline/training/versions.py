"""Fitted models on disk. A version never changes."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.errors import DamagedError
from twinbeat.core.rows import Arrays
from twinbeat.core.storage import FORMAT, read_record, write_json
from twinbeat.data.kinds import Kind
from twinbeat.models.base import Model
from twinbeat.models.registry import model_class
from twinbeat.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from twinbeat.warehouse.snapshot import SnapshotInfo


class ModelVersion(BaseModel, frozen=True):
    format: int = FORMAT
    model: str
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

    def build(self, fitted: Arrays, placed: Arrays) -> Model[Any]:
        cls = model_class(self.model)
        return cls(cls.Settings.model_validate(self.settings), self.kind, fitted, placed)

    def write(self, folder: Path, bundles: dict[str, Arrays]) -> None:
        for name, arrays in bundles.items():
            write_bundle(folder / name, arrays)
        write_json(folder / "version.json", self.model_dump(mode="json"))

    def fitted(self, workspace: Workspace) -> Arrays:
        try:
            return map_bundle(self.folder(workspace) / "fitted", verify=True)
        except DamagedError as error:
            raise DamagedError(f"{error} Run `twinbeat retrain --model {self.model}`.") from error

    @staticmethod
    def read(folder: Path) -> ModelVersion:
        return ModelVersion.model_validate(read_record(folder / "version.json"))


def new_version_name() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
