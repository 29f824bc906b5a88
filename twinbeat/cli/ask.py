"""Commands that answer from the live release."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import twinbeat
from twinbeat.cli.output import complain, print_json, print_list, print_value
from twinbeat.cli.shared_options import (
    HERE,
    AsJson,
    Exclude,
    Folder,
    Length,
    ModelName,
    Offset,
    SimilarMode,
    Where,
)
from twinbeat.pipeline.workspace import Workspace

commands = Typer()


@commands.command()
def similar(
    item: str,
    k: Length = 10,
    model: ModelName = None,
    offset: Offset = 0,
    exclude: Exclude = None,
    where: Where = None,
    mode: SimilarMode = "next",
    as_json: AsJson = False,
    folder: Folder = HERE,
) -> None:
    """List the items most like ITEM."""
    answer = twinbeat.open(folder).similar(
        item, k, model, offset=offset, exclude=exclude or (), where=where, mode=mode
    )
    print_json(answer) if as_json else print_list(answer)


@commands.command()
def recommend(
    user: Annotated[str | None, Argument()] = None,
    k: Length = 10,
    model: ModelName = None,
    offset: Offset = 0,
    exclude: Exclude = None,
    where: Where = None,
    viewed: Annotated[
        list[str] | None, Option(metavar="ITEM", help="Just seen, oldest first. Repeatable.")
    ] = None,
    liked: Annotated[
        list[str] | None, Option(metavar="CATEGORY", help="Listed first. Repeatable.")
    ] = None,
    as_json: AsJson = False,
    folder: Folder = HERE,
) -> None:
    """List items for USER, or for a visitor with no id."""
    answer = twinbeat.open(folder).recommend(
        user,
        k,
        model,
        offset=offset,
        exclude=exclude or (),
        where=where,
        viewed=viewed or (),
        liked=liked or (),
    )
    print_json(answer) if as_json else print_list(answer)


@commands.command()
def predict(
    user: str,
    item: str,
    model: ModelName = None,
    explain: Annotated[bool, Option("--explain", help="Show how the value adds up.")] = False,
    as_json: AsJson = False,
    folder: Folder = HERE,
) -> None:
    """Predict the value that USER would give ITEM."""
    answer = twinbeat.open(folder).predict(user, item, model, explain)
    print_json(answer) if as_json else print_value(answer)


@commands.command()
def export(
    what: Annotated[Literal["for-you", "similar", "values", "vectors"], Argument()],
    out: Annotated[Path, Option(help="A .parquet or .csv file.")],
    k: Length = 10,
    model: ModelName = None,
    mode: SimilarMode = "next",
    pairs: Annotated[Path | None, Option(help="For values: a file of users and items.")] = None,
    folder: Folder = HERE,
) -> None:
    """Write everyone's lists, values, or item vectors."""
    from twinbeat.cli.running import flows_for
    from twinbeat.core import progress
    from twinbeat.core.workers import names_scheduler
    from twinbeat.pipeline import exports

    order = exports.Order(what, out, k, model, mode, pairs)
    workspace = Workspace.at(folder)
    if names_scheduler(workspace.settings_file):
        with flows_for(folder) as flows:
            summary = flows.export(folder, **vars(order))
        release, rows = summary.release, summary.rows
    else:
        with progress.shown():
            release, rows = exports.export(workspace, order)
    complain(f"Wrote {rows:,} rows from release {release} to {out}.")
