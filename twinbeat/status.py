"""What a workspace holds and what is live."""

from datetime import datetime

from pydantic import BaseModel

from twinbeat.problems import Problem, standing_problems
from twinbeat.releases.live import freshness, live_release
from twinbeat.training.active import read_active, version_names
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.overview import overview
from twinbeat.workspace import Workspace


class Status(BaseModel):
    release: str | None
    published_at: datetime | None
    refreshed_at: datetime | None
    """When a refresh last published the release, or found nothing to add to it."""
    stale: bool
    rolled_back: bool
    models: dict[str, str]
    left_out: dict[str, str]
    events: int
    users: int
    items: int
    quarantined: int
    newest_event: datetime | None
    refused: dict[str, str]
    eligible: int
    """How many items the live release can list now."""
    problems: list[Problem]
    warnings: list[str]


def read_status(workspace: Workspace) -> Status:
    stored, live, active = overview(workspace), live_release(workspace), read_active(workspace)
    refreshed_at, stale = freshness(workspace, live.manifest) if live else (None, True)
    problems = [
        *(Problem(gate="files", subject=path, reason=reason) for path, reason in stored.refused),
        *(Problem(gate="sources", subject=path, reason=reason) for path, reason in stored.skipped),
        *standing_problems(workspace),
    ]
    warnings = list(live.manifest.warnings if live else ())
    for report, mistaken in _unmatched_types(workspace) if stored.events else ():
        if mistaken:
            problems.append(Problem(gate="settings", subject="twinbeat.toml", reason=report))
        else:
            warnings.append(report)
    return Status(
        eligible=len(live.open().directory.shelf.fillers) if live else 0,
        problems=problems,
        warnings=warnings,
        release=live.manifest.name if live else None,
        published_at=live.manifest.drafted_at if live else None,
        models=version_names(live.manifest.models) if live else {},
        refreshed_at=refreshed_at,
        stale=stale,
        rolled_back=active.rolled_back,
        left_out=active.left_out,
        refused=dict(stored.refused),
        **stored.model_dump(include={"events", "users", "items", "quarantined", "newest_event"}),
    )


def _unmatched_types(workspace: Workspace) -> list[tuple[str, bool]]:
    with connect(workspace) as db:
        names = run(db, "warehouse/types")["type"]
    return list(workspace.settings().event_types().unmatched(names))
