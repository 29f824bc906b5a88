"""Commands that show what a workspace holds."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from twinbeat.cli.options import HERE, AsJson, Folder
from twinbeat.cli.output import complain, print_json, print_table, say
from twinbeat.workspace import Workspace

commands = Typer()


@commands.command()
def status(as_json: AsJson = False, folder: Folder = HERE) -> None:
    """Show what is stored and what is live."""
    from twinbeat.status import read_status

    found = read_status(Workspace.at(folder))
    if as_json:
        print_json(found.model_dump(mode="json"))
        return
    moments = {"published": found.published_at, "newest event": found.newest_event}
    counts = found.model_dump(include={"events", "users", "items", "quarantined"})
    print_table(
        [
            ("release", found.release or "none yet"),
            *((name, f"{at:%Y-%m-%d %H:%M:%S} UTC") for name, at in moments.items() if at),
            *((name, f"{count:,}") for name, count in counts.items()),
            *((f"model {name}", version) for name, version in found.models.items()),
            *((f"left out {name}", reason) for name, reason in found.left_out.items()),
            *(("refused", f"{path}: {reason}") for path, reason in found.refused.items()),
        ]
    )


@commands.command()
def quarantine(
    limit: Annotated[int, Option(min=1, help="How many rows to show.")] = 50,
    out: Annotated[Path | None, Option(help="Write them all to a .csv or .parquet file.")] = None,
    folder: Folder = HERE,
) -> None:
    """List the rows that were set aside, with the reason."""
    from twinbeat import exports
    from twinbeat.warehouse.overview import quarantined_rows

    workspace = Workspace.at(folder)
    workspace.settings()
    rows = quarantined_rows(workspace)
    if out:
        exports.write([rows], out)
    elif len(rows):
        print_table([rows.columns, *rows.head(limit).rows()])
    say(f"{len(rows):,} rows are quarantined.")


def warn_of_trouble(folder: Path) -> None:
    from twinbeat.status import read_status

    found = read_status(Workspace.at(folder))
    for path, reason in found.refused.items():
        complain(f"Refused {path}: {reason}")
    for name, reason in found.left_out.items():
        complain(f"Left out {name}: {reason}")
    if found.quarantined:
        complain(f"{found.quarantined:,} rows are quarantined; `twinbeat quarantine` lists them.")
