"""What the warehouse holds, and what it turned away."""

from datetime import datetime

import polars as pl
from pydantic import BaseModel

from twinbeat.inbox.damaged import damaged_lines
from twinbeat.inbox.segments import Segments
from twinbeat.sources.files import skipped_files
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.ledger import Ledger
from twinbeat.workspace import Workspace

DAMAGED_LINE = "damaged_line"


class Overview(BaseModel):
    events: int
    users: int
    items: int
    quarantined: int
    newest_event: datetime | None
    refused: list[tuple[str, str]]
    """The path and reason of each refused file that is still there, of each empty source, and
    of each file of damaged inbox lines."""
    skipped: list[tuple[str, str]]
    """The same for each file that may hold a source's rows, and is not read."""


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
    for path, lines in _damaged(workspace).items():
        counts["quarantined"] += len(lines)
        refused.append((path, _damage_reason(len(lines))))
    read = set(map(ledger.location, ledger.present))  # Perhaps by another source.
    skipped = [
        (
            str(path.relative_to(workspace.root) if path.is_relative_to(workspace.root) else path),
            why,
        )
        for source in (*settings.items, *settings.events)
        for path, why in skipped_files(workspace.root, source)
        if path not in read
    ]
    return Overview(**counts, refused=refused, skipped=skipped)


def quarantined_rows(workspace: Workspace) -> pl.DataFrame:
    """`file`, `record`, `reason` and `row`, from the inbox and each file's latest reading."""
    with connect(workspace) as db:
        rows = run(db, "quarantine/all")
    damaged = [
        (path, record, DAMAGED_LINE, line)
        for path, lines in _damaged(workspace).items()
        for record, line in enumerate(lines, 1)
    ]
    return pl.concat([pl.DataFrame(damaged, rows.schema, orient="row"), rows])


def _damaged(workspace: Workspace) -> dict[str, list[str]]:
    found = damaged_lines(Segments(workspace.inbox))
    return {str(path.relative_to(workspace.root)): lines for path, lines in found.items()}


def _damage_reason(lines: int) -> str:
    count = "1 line of the inbox was" if lines == 1 else f"{lines:,} lines of the inbox were"
    return (
        f"{count} damaged on disk, so posts that had been accepted are not stored. "
        "This file has what is left of them. Post them again if you can, then delete the file."
    )
