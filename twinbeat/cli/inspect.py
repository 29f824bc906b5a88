"""Commands that show what a workspace holds."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from twinbeat.cli.output import complain, print_json, print_table, say
from twinbeat.cli.shared_options import HERE, AsJson, Folder
from twinbeat.core.errors import TwinbeatError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.blocks import Table, show

commands = Typer()


@commands.command()
def status(
    as_json: AsJson = False,
    check: Annotated[
        bool, Option("--check", help="Fail if stale, or if a problem stands.")
    ] = False,
    folder: Folder = HERE,
) -> None:
    """Show what is stored, what is live, and how fresh it is."""
    from twinbeat.pipeline.problems import trouble
    from twinbeat.pipeline.status import read_status

    found = read_status(Workspace.at(folder))
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        facts = found.model_dump(
            exclude={"models", "left_out", "refused", "problems", "warnings"}, exclude_none=True
        )
        print_table(
            [
                *((name.replace("_", " "), show(fact)) for name, fact in facts.items()),
                *((f"model {name}", version) for name, version in found.models.items()),
                *((f"left out {name}", reason) for name, reason in found.left_out.items()),
                *(
                    (f"problem, {problem.gate}", f"since {show(problem.since)} UTC: {problem}")
                    for problem in found.problems
                ),
                *(("warning", warning) for warning in found.warnings),
            ]
        )
    if check and found.stale:
        since = f"since {show(found.refreshed_at)} UTC" if found.refreshed_at else "yet"
        raise TwinbeatError(f"The release is stale: no refresh has succeeded {since}.")
    if check and found.problems:
        raise TwinbeatError(trouble(found.problems))


@commands.command()
def releases(as_json: AsJson = False, folder: Folder = HERE) -> None:
    """List the kept releases, and what a rollback would use."""
    from twinbeat.pipeline.releases.active import read_active, version_names
    from twinbeat.pipeline.releases.live import published

    workspace = Workspace.at(folder)
    workspace.checked()
    history = [
        {"release": manifest.name, "live": place == 0, "published_at": show(manifest.drafted_at)}
        | manifest.model_dump(include={"events", "users", "items"})
        | {"models": version_names(manifest.models)}
        for place, manifest in enumerate(release.manifest for release in published(workspace))
    ]
    if as_json:
        print_json(history)
        return
    table = Table.of(history)
    print_table([table.columns, *table.rows]) if history else say("There is no release yet.")
    for steps, lineup in enumerate(reversed(read_active(workspace).earlier), start=1):
        say(f"Rollback {steps} would use: {show(version_names(lineup))}")


@commands.command()
def quarantine(
    limit: Annotated[int, Option(min=1, help="How many rows to show.")] = 50,
    out: Annotated[Path | None, Option(help="Write them all to a .csv or .parquet file.")] = None,
    folder: Folder = HERE,
) -> None:
    """List the rows that were set aside, with the reason."""
    from twinbeat.pipeline import exports
    from twinbeat.pipeline.overview import quarantined_rows

    workspace = Workspace.at(folder)
    workspace.checked()
    rows = quarantined_rows(workspace)
    if out:
        exports.write([rows], out)
    elif len(rows):
        print_table([rows.columns, *rows.head(limit).rows()])
    say(f"{_quarantined(len(rows))}.")


def warn_of_trouble(folder: Path) -> None:
    from twinbeat.pipeline.status import read_status

    found = read_status(Workspace.at(folder))
    for problem in found.problems:
        complain(str(problem))
    for warning in found.warnings:
        complain(f"Warning: {warning}")
    if found.quarantined:
        complain(f"{_quarantined(found.quarantined)}; see `twinbeat quarantine`.")


def _quarantined(rows: int) -> str:
    return "1 row is quarantined" if rows == 1 else f"{rows:,} rows are quarantined"
