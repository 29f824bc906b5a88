"""Commands that answer from the live release."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import twinbeat
from twinbeat.cli.options import HERE, AsJson, Folder, Length, ModelName
from twinbeat.cli.output import complain, print_json, print_list, say
from twinbeat.errors import SettingsError

commands = Typer()


@commands.command()
def similar(
    item: str,
    k: Length = 10,
    model: ModelName = None,
    as_json: AsJson = False,
    folder: Folder = HERE,
) -> None:
    """List the items most like ITEM."""
    answer = twinbeat.open(folder).similar(item, k, model)
    print_json(answer) if as_json else print_list(answer)


@commands.command()
def recommend(
    user: str,
    k: Length = 10,
    model: ModelName = None,
    as_json: AsJson = False,
    folder: Folder = HERE,
) -> None:
    """List items for USER."""
    answer = twinbeat.open(folder).recommend(user, k, model)
    print_json(answer) if as_json else print_list(answer)


@commands.command()
def predict(
    user: str, item: str, model: ModelName = None, as_json: AsJson = False, folder: Folder = HERE
) -> None:
    """Predict the value that USER would give ITEM."""
    answer = twinbeat.open(folder).predict(user, item, model)
    print_json(answer) if as_json else say(f"{answer['value']:.6g}  ({answer['source']})")


@commands.command()
def export(
    what: Annotated[Literal["for-you", "similar", "values"], Argument()],
    out: Annotated[Path, Option(help="A .parquet or .csv file.")],
    k: Length = 10,
    model: ModelName = None,
    pairs: Annotated[Path | None, Option(help="For values: a file of users and items.")] = None,
    folder: Folder = HERE,
) -> None:
    """Write everyone's lists, or predicted values."""
    from twinbeat import exports, progress

    if (what == "values") != (pairs is not None):
        raise SettingsError("--pairs FILE goes with `export values`, which needs it.")
    recommender = twinbeat.open(folder).current()
    if pairs:
        from twinbeat.sources.guess import read_pairs

        tables = exports.values(recommender, read_pairs(pairs), model)
    else:
        tables = (exports.for_you if what == "for-you" else exports.similar)(recommender, k, model)
    with progress.shown():
        rows = exports.write(tables, out)
    complain(f"Wrote {rows:,} rows from release {recommender.release} to {out}.")
