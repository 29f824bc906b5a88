"""Commands that study the models and the data."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from twinbeat.cli.options import HERE, AsJson, Folder
from twinbeat.cli.output import complain, print_json, print_table, say
from twinbeat.cli.running import flows_for
from twinbeat.reports.blocks import Block, Heading, Paragraph, Table
from twinbeat.storage import replacing
from twinbeat.workspace import Workspace

commands = Typer()

WithReplay = Annotated[bool, Option("--replay", help="Also show how the models age. It is slow.")]
Out = Annotated[
    Path | None, Option("--out", metavar="FILE", dir_okay=False, help="Copy the HTML report here.")
]


@commands.command()
def evaluate(
    replay: WithReplay = False, as_json: AsJson = False, out: Out = None, folder: Folder = HERE
) -> None:
    """Measure the models on held-out events, and write an HTML report."""
    with flows_for(folder) as flows:
        evaluation = flows.evaluate(folder, replay)
    report = Workspace.at(folder).evaluation_report
    if out:
        with replacing(out) as scratch:
            scratch.write_bytes(report.read_bytes())
    if as_json:
        print_json(evaluation.model_dump(mode="json"))
    else:
        from twinbeat.reports.quality import describe

        for block in describe(evaluation, plots=False):
            _print_block(block)
    complain(f"The report is {out or report}.")


def _print_block(block: Block) -> None:
    match block:
        case Heading(text):
            say(text.upper())
        case Paragraph(text):
            say(f"{text}\n")
        case Table(columns, rows):
            print_table([columns, *rows])
            say()
