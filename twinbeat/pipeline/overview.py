"""What the warehouse holds, and what it turned away."""

from datetime import datetime

import polars as pl
from pydantic import BaseModel

from twinbeat.pipeline.problems import Problem
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.files import skipped_files
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.inbox.damaged import damaged_lines
from twinbeat.warehouse.inbox.segments import Segments
from twinbeat.warehouse.ledger import Ledger

DAMAGED_LINE = "damaged_line"


class Overview(BaseModel):
    events: int
    users: int
    items: int
    quarantined: int
    newest_event: datetime | None
    problems: list[Problem]
    """Each refused file that is still there, each empty source, each file that may hold a source's
    rows and is not read, and each file of damaged inbox lines."""

    @property
    def refused(self) -> list[tuple[str, str]]:
        return [(each.subject, each.reason) for each in self.problems if each.gate != "sources"]


def overview(workspace: Workspace) -> Overview:
    settings = workspace.settings
    with connect(workspace) as db:
        counts = run(db, "warehouse/overview").row(0, named=True)
        ledger = Ledger(workspace, settings, db)
    reasons = {place: entry.refused for place, entry in ledger.entries.items()}
    problems = [
        Problem(gate=file.role, subject=file.path, reason=reason)
        for file in ledger.present
        if (reason := file.missing or reasons.get(file))
    ]
    for path, lines in _damaged(workspace).items():
        counts["quarantined"] += len(lines)
        problems.append(Problem(gate="inbox", subject=path, reason=_damage_reason(len(lines))))
    read = set(map(ledger.location, ledger.present))  # Perhaps by another source.
    problems += [
        Problem(gate="sources", subject=str(file).removeprefix(f"{workspace.root}/"), reason=why)
        for source in (*settings.items, *settings.events)
        for file, why in skipped_files(workspace.root, source)
        if file not in read
    ]
    return Overview(**counts, problems=problems)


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
