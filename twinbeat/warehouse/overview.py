"""What the warehouse holds, and what it turned away."""

from datetime import datetime

import polars as pl
from pydantic import BaseModel

from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.ledger import Ledger
from twinbeat.workspace import Workspace


class Overview(BaseModel):
    events: int
    users: int
    items: int
    quarantined: int
    newest_event: datetime | None
    refused: list[tuple[str, str]]
    """The path and reason of each refused file that is still there, and of each empty source."""


def overview(workspace: Workspace) -> Overview:
    settings = workspace.settings()
    with connect(workspace) as db:
        counts = run(db, "warehouse/overview").row(0, named=True)
        ledger = Ledger(workspace, settings, db)
    reasons = {place: entry.refused for place, entry in ledger.entries.items()}
    refused = [
        (file.path, reason)
        for file in ledger.present
        if (reason := file.missing or reasons.get(file))
    ]
    return Overview(**counts, refused=refused)


def quarantined_rows(workspace: Workspace) -> pl.DataFrame:
    """`file`, `record`, `reason` and `row`, from each file's latest accepted reading."""
    with connect(workspace) as db:
        return run(db, "quarantine/all")
