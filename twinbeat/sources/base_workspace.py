"""Where things are in a workspace. Nothing stored names these paths, so the folder can move."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from filelock import BaseFileLock

    from twinbeat.sources.input_settings import InputSettings


@dataclass(frozen=True)
class BaseWorkspace(ABC):
    """What readers and the warehouse need of `pipeline.workspace.Workspace`."""

    root: Path

    @classmethod
    def at(cls, folder: Path | str) -> Self:
        return cls(Path(folder).expanduser().resolve())

    @property
    def settings_file(self) -> Path:
        return self.root / "twinbeat.toml"

    @property
    def expectations(self) -> Path:
        return self.root / "expectations"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def evaluation_report(self) -> Path:
        return self.reports / "evaluation.html"

    @property
    def analysis_report(self) -> Path:
        """Its folder is its own, and names users."""
        return self.reports / "analysis" / "analysis.html"

    @property
    def state(self) -> Path:
        return self.root / ".twinbeat"

    @property
    def warehouse(self) -> Path:
        return self.state / "warehouse.duckdb"

    @property
    def inbox(self) -> Path:
        return self.state / "inbox"

    @property
    def snapshots(self) -> Path:
        return self.state / "snapshots"

    @property
    def models(self) -> Path:
        return self.state / "models"

    @property
    def releases(self) -> Path:
        return self.state / "releases"

    @property
    def prefect_home(self) -> Path:
        return self.state / "prefect"

    @property
    @abstractmethod
    def settings(self) -> InputSettings: ...

    def lock(self, name: str) -> BaseFileLock:
        """Held by one process at a time, and freed by the system if that process dies."""
        from filelock import FileLock  # Queries take no lock, and must start quickly.

        return FileLock(self.state / "locks" / f"{name}.lock")
