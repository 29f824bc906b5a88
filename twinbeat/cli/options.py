"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

Folder = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace.")]
Length = Annotated[int, Option("-k", min=1, help="The length of a list.")]
ModelName = Annotated[str | None, Option("--model", help="By default, the best that is live.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
HERE = Path()
