"""The options that describe a new workspace's files, shared by `init` and `run`."""

import inspect
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from twinbeat.cli.output import print_table, say
from twinbeat.core.errors import SettingsError
from twinbeat.data.kinds import Kind
from twinbeat.pipeline.workspace import Workspace

Column = Annotated[str | None, Option(metavar="COLUMN", help="A name, or a position from 1.")]
Files = Annotated[Path | None, Option(metavar="PATH", help="A file, folder or glob.")]
Sheet = Annotated[str | None, Option(help="In an xlsx file.")]
Table = Annotated[str | None, Option(help="In a DuckDB file.")]


@dataclass
class SourceOptions:
    events: Files = None
    items: Files = None
    user: Column = None
    item: Column = None
    time: Annotated[
        str | None, Option(metavar="COLUMN", help="A column, or a date and a clock: Date,Time.")
    ] = None
    value: Column = None
    session: Column = None
    type: Column = None
    ordered: Annotated[
        bool | None, Option("--ordered", help="The rows have no time, but their order counts.")
    ] = None
    kind: Annotated[Kind | None, Option(help="How values are read.")] = None
    rows: Annotated[
        Literal["users", "items"] | None, Option(help="The events are a grid with these as rows.")
    ] = None
    unseen: Annotated[str | None, Option(help="The value that means unseen, such as 0.")] = None
    time_format: Annotated[str | None, Option(help="day-first, month-first, %Y%m%d...")] = None
    timezone: Annotated[str | None, Option(help="Of times without an offset.")] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    header: Annotated[bool | None, Option(help="Whether the events start with names.")] = None
    encoding: Annotated[str | None, Option(help="Such as cp1251.")] = None
    sheet: Sheet = None
    items_sheet: Sheet = None
    table: Table = None
    items_table: Table = None


def with_source_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of `SourceOptions` in place of the command's first parameter."""
    fields = inspect.signature(SourceOptions).parameters
    _, *own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [*fields.values(), *own]

    @wraps(command)
    def expanded(**options: Any) -> None:
        command(SourceOptions(**{name: options.pop(name) for name in fields}), **options)

    vars(expanded)["__signature__"] = inspect.Signature(parameters)
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def set_up(workspace: Workspace, sources: SourceOptions) -> None:
    from twinbeat.data.event_types import EventTypes
    from twinbeat.pipeline.initialise import initialise

    if sources.events is None:
        raise SettingsError("Name the interaction log with --events PATH.")
    guessed = initialise(workspace, **asdict(sources))
    say(f"Wrote {workspace.settings_file}:")
    chosen = {"kind": guessed.kind} | guessed.events.model_dump(exclude_defaults=True)
    if guessed.types:
        types = EventTypes.suggested(guessed.types)
        chosen |= {f"types.{name}": weight for name, weight in types.types.items()}
        chosen["consumed"] = types.consumed
    if guessed.items:
        catalogue = guessed.items.model_dump(exclude_defaults=True)
        catalogue |= {f"columns.{name}": how for name, how in catalogue.pop("columns", {}).items()}
        chosen |= {f"items.{key}": setting for key, setting in catalogue.items()}
    print_table((f"  {key}", setting) for key, setting in chosen.items())
    for note in guessed.notes:
        say(note)


def refuse_other_settings(workspace: Workspace, sources: SourceOptions) -> None:
    """Repeating the first command is fine; an option that would be ignored is not."""
    settings = workspace.settings
    for key, choice in asdict(sources).items():
        if choice is None:
            continue
        among = settings.items if key == "items" or key.startswith("items_") else settings.events
        if key == "time_format":  # It may have been meant for the catalogue alone.
            agrees = any(choice == s.time_format for s in (*settings.events, *settings.items))
        elif isinstance(choice, Path):
            paths = ((workspace.root / source.path).resolve() for source in among)
            agrees = choice.expanduser().resolve() in paths
        elif key == "unseen":
            marks = [mark for source in settings.events for mark in source.unseen]
            keeps = (test for source in settings.events for test in source.keep)
            marks += [mark for test in keeps for mark in test.none_of or []]
            agrees = choice in map(str, marks)
        else:
            stored = [
                getattr(source, key.removeprefix("items_"), settings.kind) for source in among
            ]
            for parts in [setting for setting in stored if isinstance(setting, list)]:
                stored += [*parts, ",".join(map(str, parts))]
            for name in [setting for setting in stored if isinstance(setting, str)]:
                # `events` and `aid` both lead to `events.aid`, and `rating` to `rating:float`.
                stored += [*re.split("[.:]", name), name.rpartition(".")[0]]
            agrees = str(choice).casefold() in (str(setting).casefold() for setting in stored)
        if not agrees:
            raise SettingsError(
                f"--{key.replace('_', '-')} differs from {workspace.settings_file}, and applies "
                "only to a new workspace. Edit that file, or choose another folder with -w."
            )
