"""Commands that set up a workspace and run its flows."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from twinbeat.cli.inspect import warn_of_trouble
from twinbeat.cli.output import complain, print_table, say
from twinbeat.cli.running import flows_for
from twinbeat.cli.shared_options import HERE, Folder
from twinbeat.cli.source_options import (
    SourceOptions,
    refuse_other_settings,
    set_up,
    with_source_options,
)
from twinbeat.core.errors import GateError
from twinbeat.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from twinbeat.pipeline.summaries import ReleaseSummary

commands = Typer()

Models = Annotated[list[str] | None, Option("--model", help="Fit only this one. May be repeated.")]
Force = Annotated[bool, Option("--force", help="Publish even if the promotion gate refuses.")]
AcceptLoss = Annotated[
    bool, Option("--force", help="Accept, once, a large loss that a gate refused.")
]


@commands.command()
@with_source_options
def init(sources: SourceOptions, folder: Folder = HERE) -> None:
    """Write twinbeat.toml, with columns and formats guessed."""
    set_up(Workspace.at(folder), sources)


@commands.command()
@with_source_options
def run(sources: SourceOptions, models: Models = None, folder: Folder = HERE) -> None:
    """Ingest, retrain and refresh. In a new workspace, init comes first."""
    workspace = Workspace.at(folder)
    if sources.events and not workspace.settings_file.exists():
        set_up(workspace, sources)
    else:
        refuse_other_settings(workspace, sources)
    retrain(models, folder=folder)


@commands.command()
def ingest(force: AcceptLoss = False, folder: Folder = HERE) -> None:
    """Store new and changed files."""
    try:
        with flows_for(folder) as flows:
            files = flows.ingest(folder, force).files
    except GateError:
        raise GateError("What was refused is not stored. Any other files are.") from None
    counts = ("rows", "stored", "duplicate", "filtered", "quarantined")
    rows = [(file.path, *(f"{getattr(file, count):,}" for count in counts)) for file in files]
    print_table([("file", *counts), *rows]) if rows else say("No file is new or changed.")
    for file in files:
        if file.postponed:
            complain(f"{file.path} is still being written, and is left for the next run.")
    warn_of_trouble(folder)


@commands.command()
def retrain(models: Models = None, force: Force = False, folder: Folder = HERE) -> None:
    """Ingest, fit the models again, and publish."""
    Workspace.at(folder).settings.registry.chosen(models)
    with flows_for(folder) as flows:
        summary = flows.retrain(folder, models, force)
    say(f"Fitted {', '.join(summary.fitted)}.")
    for name, reason in summary.left_out.items():
        complain(f"Left out {name}: {reason}")
    for warning in summary.warnings:
        complain(f"Warning: {warning}")
    report_release(summary, folder)


@commands.command()
def refresh(force: AcceptLoss = False, folder: Folder = HERE) -> None:
    """Ingest, place new arrivals, and publish, with no retrain."""
    with flows_for(folder) as flows:
        summary = flows.refresh(folder, force)
    report_release(summary, folder)


@commands.command()
def rollback(folder: Folder = HERE) -> None:
    """Go back to the models from before the last retrain."""
    with flows_for(folder) as flows:
        summary = flows.rollback(folder)
    print_table(summary.models.items())
    report_release(summary, folder)


def report_release(summary: ReleaseSummary, folder: Path) -> None:
    say(f"Release {summary.release} {'is live' if summary.published else 'stays live'}.")
    warn_of_trouble(folder)
