"""The `twinbeat` command. Commands import what they need when they run, to start quickly."""

import sys
from typing import Annotated

import typer

from twinbeat.cli import ask, demo, inspect, measure, operate, pipeline, repair
from twinbeat.cli.output import complain, say
from twinbeat.core.errors import TwinbeatError

app = typer.Typer(
    help="Similar items and for-you lists that stay fresh.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (demo, pipeline, repair, operate, ask, inspect, measure):
    app.add_typer(group.commands)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"twinbeat {version('twinbeat')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app()
    except (TwinbeatError, OSError) as error:
        complain(f"Error: {error}")
        sys.exit(1)
