"""What a workspace holds and what is live."""

from datetime import datetime

from pydantic import BaseModel

from twinbeat.pipeline.overview import Overview, overview
from twinbeat.pipeline.problems import OF_INPUT, Problem, replaced, standing_problems
from twinbeat.pipeline.releases.active import read_active, version_names
from twinbeat.pipeline.releases.live import freshness, live_release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.op3.downloads import Store
from twinbeat.warehouse.connection import connect, run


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
    found, warnings = inspect_input(workspace, stored)
    problems = replaced(standing_problems(workspace), found, OF_INPUT)
    warnings += live.manifest.warnings if live else ()
    return Status(
        eligible=len(live.open().lookups.inventory.fillers) if live else 0,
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


def inspect_input(workspace: Workspace, stored: Overview) -> tuple[list[Problem], list[str]]:
    """The problems and warnings that the sources and their event types give now."""
    with connect(workspace) as db:
        names = run(db, "warehouse/types")["type"]
    unmatched = list(workspace.settings.event_types().unmatched(names)) if stored.events else []
    mistakes = " ".join(report for report, mistaken in unmatched if mistaken)
    problems = [Problem(gate="settings", subject="event types", reason=mistakes)] * bool(mistakes)
    if workspace.settings.op3 and (setback := Store(workspace).setback()):
        problems.append(Problem(gate="op3", subject="the last poll", reason=setback.reason))
    return stored.problems + problems, [report for report, mistaken in unmatched if not mistaken]
