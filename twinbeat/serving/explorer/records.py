"""What the workspace has on file about a release. None of it needs the warehouse or a lock."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from twinbeat.gates import Verdict
from twinbeat.releases.live import last_confirmed, live_name
from twinbeat.releases.release import Manifest, Release
from twinbeat.workspace import Workspace


class Freshness(NamedTuple):
    refreshed_at: datetime
    stale: bool


def freshness(workspace: Workspace, manifest: Manifest) -> Freshness:
    confirmed = last_confirmed(workspace) if manifest.name == live_name(workspace) else None
    refreshed_at = max(manifest.drafted_at, confirmed or manifest.drafted_at)
    age = datetime.now(UTC) - refreshed_at
    return Freshness(refreshed_at, age > workspace.settings().cadence.stale_after)


def verdicts(workspace: Workspace, release: Release) -> list[Verdict]:
    """Those on the release and its models. Models trained together share one on their promotion."""
    versions = (version.folder(workspace) for version in release.manifest.models.values())
    found: dict[bytes, Verdict] = {}
    for folder in (release.folder, *versions):
        for file in folder.glob("*.verdict.json"):
            with suppress(FileNotFoundError, ValidationError):  # Pruned just now, or damaged.
                record = file.read_bytes()
                found[record] = Verdict.model_validate_json(record)
    return sorted(found.values(), key=lambda verdict: verdict.gate, reverse=True)


def reports(workspace: Workspace) -> dict[str, Path]:
    """The pages in `reports/`, by name. Nothing else is ever served from the workspace."""
    folder = workspace.reports.resolve()
    return {
        file.relative_to(folder).as_posix(): file
        for file in sorted(folder.rglob("*.html"))
        if file.is_file() and file.resolve().is_relative_to(folder)
    }
