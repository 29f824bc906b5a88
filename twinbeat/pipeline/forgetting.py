"""Removing the snapshots, models and releases that were made while a forgotten user was known."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from twinbeat.core.errors import DamagedError
from twinbeat.core.storage import discard, discard_unfinished, finished_folders, pinned
from twinbeat.pipeline.releases.active import editing_active, read_active
from twinbeat.pipeline.releases.live import live_name, point_to
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.snapshot import Snapshot, SnapshotInfo

POLL_SECONDS = 0.2

Origin = ModelVersion | SnapshotInfo


class RetirementReport(BaseModel, title="Retired"):
    dropped_models: list[str]
    """They could not be fitted again, and their old versions may not stay."""


class PurgeReport(BaseModel, title="Deleted"):
    versions: int
    releases: int


@dataclass(frozen=True)
class Horizon:
    """The revision at which a user was last erased, or 0."""

    warehouse: str
    revision: int

    @staticmethod
    def of(workspace: Workspace) -> "Horizon":
        with connect(workspace) as db:
            return Horizon(**run(db, "forget/horizon").row(0, named=True))

    def taints(self, *made: Origin) -> bool:
        return self.revision > 0 and any(
            each.warehouse != self.warehouse or each.revision < self.revision for each in made
        )

    def tainted_in(self, parent: Path, origins: Callable[[Path], Iterable[Origin]]) -> list[Path]:
        """A folder too damaged to tell where it came from counts as tainted."""

        def is_tainted(folder: Path) -> bool:
            try:
                return self.taints(*origins(folder))
            except (FileNotFoundError, DamagedError):
                return True

        return list(filter(is_tainted, finished_folders(parent)))


def tainted_models(workspace: Workspace) -> list[str]:
    horizon = Horizon.of(workspace)
    return [name for name, fit in read_active(workspace).models.items() if horizon.taints(fit)]


def outlast_older_runs(workspace: Workspace) -> None:
    """Delete the older snapshots. A retrain pins its own until it has activated its models."""
    with pinned(workspace.snapshots, alone=True):  # So none is still being taken.
        older = Horizon.of(workspace).tainted_in(workspace.snapshots, _snapshot)
    for folder in older:
        discard(folder)
        while folder.exists():
            time.sleep(POLL_SECONDS)
            discard(folder)


def retire_models(workspace: Workspace) -> RetirementReport:
    """Take the older versions off the record, so that neither refresh nor rollback finds them."""
    horizon = Horizon.of(workspace)
    with editing_active(workspace) as active:
        dropped = [name for name, version in active.models.items() if horizon.taints(version)]
        active.models = {name: fit for name, fit in active.models.items() if name not in dropped}
        active.earlier = [old for old in active.earlier if not horizon.taints(*old.values())]
    return RetirementReport(dropped_models=dropped)


def purge(workspace: Workspace) -> PurgeReport:
    """Delete the older versions and releases, even the live one if nothing could replace it."""
    horizon, models = Horizon.of(workspace), finished_folders(workspace.models)
    with workspace.lock("refresh"):
        versions = [folder for model in models for folder in horizon.tainted_in(model, _version)]
        releases = horizon.tainted_in(workspace.releases, _lineup)
        live = live_name(workspace)
        if live and workspace.releases / live in releases:
            # A name with no release: running readers let go only when the name changes.
            point_to(workspace, f"{int(live) + 1:08d}")
        for folder in (*versions, *releases, workspace.releases / ".draft"):
            discard(folder)
        discard(workspace.analysis_report.parent)
        discard_unfinished(workspace.releases, workspace.snapshots, workspace.reports, *models)
    return PurgeReport(versions=len(versions), releases=len(releases))


def _snapshot(folder: Path) -> list[SnapshotInfo]:
    return [Snapshot(folder).info]


def _version(folder: Path) -> list[ModelVersion]:
    return [ModelVersion.read(folder)]


def _lineup(folder: Path) -> Iterable[ModelVersion]:
    return Release(folder).manifest.models.values()
