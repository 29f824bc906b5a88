"""What a workspace holds and what is live."""

from datetime import datetime

from pydantic import BaseModel

from twinbeat.releases.live import live_release
from twinbeat.training.active import read_active
from twinbeat.warehouse.overview import overview
from twinbeat.workspace import Workspace


class Status(BaseModel):
    release: str | None
    published_at: datetime | None
    models: dict[str, str]
    left_out: dict[str, str]
    events: int
    users: int
    items: int
    quarantined: int
    newest_event: datetime | None
    refused: dict[str, str]


def read_status(workspace: Workspace) -> Status:
    workspace.settings()
    stored, live = overview(workspace), live_release(workspace)
    versions = live.manifest.models if live else {}
    return Status(
        release=live.manifest.name if live else None,
        published_at=live.manifest.drafted_at if live else None,
        models={name: version.version for name, version in versions.items()},
        left_out=read_active(workspace).left_out,
        refused=dict(stored.refused),
        **stored.model_dump(include={"events", "users", "items", "quarantined", "newest_event"}),
    )
