"""Commands that change what is already stored."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from twinbeat.cli.output import complain, print_table, say
from twinbeat.cli.running import flows_for
from twinbeat.cli.shared_options import HERE, Folder
from twinbeat.core.errors import GateError

if TYPE_CHECKING:
    from twinbeat.flows.backfill import BackfillSummary

commands = Typer()

DATE = ["%Y-%m-%d"]
Start = Annotated[datetime, Option("--from", formats=DATE, metavar="DATE", help="The first day.")]
End = Annotated[datetime, Option("--to", formats=DATE, metavar="DATE", help="The last, included.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show what would change, and change nothing.")]
User = Annotated[str, Argument(metavar="USER", help="The id, as the source files have it.")]


@commands.command()
def backfill(start: Start, end: End, dry_run: DryRun = False, folder: Folder = HERE) -> None:
    """Read some days again. Late and corrected rows replace the old, and are published."""
    with flows_for(folder) as flows:
        from twinbeat.flows.backfill import BackfillSummary

        try:
            summary = flows.backfill(folder, start.date(), end.date(), dry_run)
        except GateError as refusal:
            if isinstance(refusal.report, BackfillSummary):
                _report_backfill(refusal.report)
            raise
    _report_backfill(summary)


@commands.command()
def forget(user: User, folder: Folder = HERE) -> None:
    """Erase a user, retrain, and keep them out from now on."""
    with flows_for(folder) as flows:
        summary = flows.forget(folder, user)
    erased, purged = summary.erased, summary.purged
    if erased.users or erased.quarantined:
        say(f"Erased {erased.events:,} events and {erased.quarantined:,} quarantined rows.")
    elif summary.repeated:
        say("This user was already forgotten, and no row of theirs is left.")
    else:
        say("This user is unknown here. Rows with that id will be left out from now on.")
    if purged.versions or purged.releases:
        say(f"Older model versions deleted: {purged.versions}. Releases: {purged.releases}.")
    if summary.dropped_models:
        complain(
            f"Dropped, as they could not be fitted again: {', '.join(summary.dropped_models)}."
        )
    if summary.release:
        say(f"Release {summary.release} is live.")
    elif purged.releases:
        complain("No release is live now. `twinbeat retrain` makes one, or says why it cannot.")


def _report_backfill(summary: BackfillSummary) -> None:
    from twinbeat.reports.backfill_report import verdict

    dry_run = summary.window.dry_run
    for source in summary.window.untimed_sources:
        complain(f"The source {source!r} has no `time`, so it has no days and is left alone.")
    changed = [day for day in summary.days if day.added or day.removed]
    if changed:
        heading = ("day", "rows", *(("to add", "to remove") if dry_run else ("added", "removed")))
        rows = [(d.day, f"{d.rows:,}", f"{d.added:,}", f"{d.removed:,}") for d in changed]
        print_table([heading, *rows])
    say(verdict(summary.window, summary.days))
    if release := summary.release:
        say(f"Release {release.release} {'is live' if release.published else 'stays live'}.")
