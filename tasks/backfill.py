"""Reading a window again, and mending it day by day."""

from datetime import date

from twinbeat.core import progress
from twinbeat.core.errors import GateError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.step import step
from twinbeat.warehouse.backfill import DayReport, Window, WindowReport


@step("Read {window.start} to {window.end}")
def read_window(workspace: Workspace, window: Window, dry_run: bool) -> WindowReport:
    return window.read().model_copy(update={"dry_run": dry_run})


@step("Backfill {day}")
def backfill_day(
    workspace: Workspace, window: Window, day: date, refused_days: list[date], dry_run: bool
) -> DayReport:
    return window.mend(day, refused_days, dry_run)


def backfill_days(workspace: Workspace, window: Window, dry_run: bool) -> list[DayReport]:
    """A refused day is left as it was, and the others go on."""
    reports: list[DayReport] = []
    refused_days: list[date] = []
    for day in progress.track(window.days, "Days"):
        try:
            reports.append(backfill_day(workspace, window, day, refused_days, dry_run))
        except GateError as refusal:
            refused_days.append(day)
            assert isinstance(refusal.report, DayReport)
            reports.append(refusal.report)
    return reports
