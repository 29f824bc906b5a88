"""Commands that study the models and the data."""

import shutil
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from twinbeat.cli.output import complain, print_json, print_table, say
from twinbeat.cli.running import flows_for
from twinbeat.cli.shared_options import HERE, AsJson, Folder
from twinbeat.core.errors import SettingsError
from twinbeat.core.storage import replacing
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table

commands = Typer()

WithReplay = Annotated[bool, Option("--replay", help="Also show how the models age. It is slow.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", dir_okay=False, help="Copy the HTML report here.")
]
Item = Annotated[str | None, Option(metavar="ID", help="Also show this item's cohort.")]
UseChoice = Annotated[bool, Option("--use-choice", help="Have retrain use the sweep's choice.")]
Tried = Annotated[str | None, Option(metavar="N,N", help="The counts that the sweep tries.")]
Seeds = Annotated[int | None, Option(min=2, help="Random starts for each pair of counts.")]
Users = Annotated[Path | None, Option(metavar="FILE", help="A table of user attributes.")]
OutFolder = Annotated[
    Path | None,
    Option("--out", metavar="DIR", file_okay=False, help="Copy the report and its tables here."),
]


@commands.command()
def evaluate(
    replay: WithReplay = False, as_json: AsJson = False, out: Out = None, folder: Folder = HERE
) -> None:
    """Measure the models on held-out events. Writes an HTML report."""
    with flows_for(folder) as flows:
        evaluation = flows.evaluate(folder, replay)
    report = Workspace.at(folder).evaluation_report
    if out:
        with replacing(out) as scratch:
            scratch.write_bytes(report.read_bytes())
    if as_json:
        print_json(evaluation.model_dump(mode="json"))
    else:
        from twinbeat.reports.quality_report import report as blocks_of

        for block in blocks_of(evaluation, plots=False):
            _print_block(block)
    complain(f"The report is {out or report}.")


@commands.command()
def analyse(
    item: Item = None,
    use_choice: UseChoice = False,
    item_clusters: Tried = None,
    user_clusters: Tried = None,
    seeds: Seeds = None,
    users: Users = None,
    out: OutFolder = None,
    folder: Folder = HERE,
) -> None:
    """Study the clusters of users and items. Writes an HTML report and its tables."""
    counts = _counts("--item-clusters", item_clusters), _counts("--user-clusters", user_clusters)
    table = str(users.expanduser().absolute()) if users else None
    with flows_for(folder) as flows:
        analysis = flows.analyse(folder, item, use_choice, *counts, seeds, table)
    report = Workspace.at(folder).analysis_report
    if out and out.resolve() != report.parent:
        shutil.copytree(report.parent, out, dirs_exist_ok=True)
    from twinbeat.reports.cluster_report import report as blocks_of

    for block in blocks_of(analysis, plots=False):
        _print_block(block)
    complain(f"The report is {(out or report.parent) / report.name}, with its tables beside it.")


def _counts(option: str, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(count) for count in text.split(",")]
    except ValueError:
        raise SettingsError(f"{option} takes counts such as 5,10,15, not {text!r}.") from None


def _print_block(block: Block) -> None:
    match block:
        case Heading(text):
            say(text.upper())
        case Paragraph(text):
            say(f"{text}\n")
        case Table(columns, rows):
            print_table([columns, *rows])
            say()
