"""The flow that reads a window of days again."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel, Field

from twinbeat.core.errors import GateError, SettingsError
from twinbeat.flows.beats import refresh
from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.summaries import ReleaseSummary
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.backfill import backfill_days, read_window
from twinbeat.warehouse.backfill import DayReport, Window, WindowReport

Start = Annotated[date, Field(description="The first day to read again, in UTC.")]
End = Annotated[date, Field(description="The last day to read again. It is included.")]
DryRun = Annotated[bool, Field(description="Count what would change, and change nothing.")]

REASONS_SHOWN = 5


class BackfillSummary(BaseModel):
    window: WindowReport
    days: list[DayReport]
    release: ReleaseSummary | None = None
    """None after a dry run, or if no model is trained yet."""

    @property
    def refusal(self) -> str:
        reasons = self.window.refused_files + [day.refused for day in self.days if day.refused]
        more = len(reasons) - REASONS_SHOWN
        return " ".join(reasons[:REASONS_SHOWN]) + (f" And {more} more." if more > 0 else "")


@flow
def backfill(workspace: Folder, start: Start, end: End, dry_run: DryRun = False) -> BackfillSummary:
    """Read these days again, so that late and corrected rows replace the old, and publish."""
    if start > end:
        raise SettingsError(f"The window starts on {start}, after its end on {end}. Swap them.")
    place = Workspace.at(workspace)
    window = Window(place, start, end)
    with place.lock("intake"):
        reading = read_window(place, window, dry_run)
        summary = BackfillSummary(window=reading, days=backfill_days(place, window, dry_run))
    if not dry_run and read_active(place).models:
        summary.release = refresh(place.root)
    if summary.refusal:
        raise GateError(summary.refusal, summary)
    return summary
