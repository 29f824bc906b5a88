"""What the workspace has on file about a release. None of it needs the warehouse or a lock."""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from twinbeat.core.gates import Verdict
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace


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
