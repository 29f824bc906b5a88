"""The `twinbeat` command. Commands import what they need when they run, to start quickly."""

import sys

import typer

from twinbeat.cli import ask, inspect, mend, operate, pipeline, study, tour
from twinbeat.cli.output import complain
from twinbeat.errors import TwinbeatError

app = typer.Typer(
    help="Similar items and for-you lists that stay fresh.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (tour, pipeline, mend, operate, ask, inspect, study):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app()
    except (TwinbeatError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
