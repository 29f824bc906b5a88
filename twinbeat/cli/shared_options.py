"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Folder = Annotated[Path, Option("--workspace", "-w", metavar="DIR", help="The workspace.")]
Length = Annotated[int, Option("-k", min=1, help="The length of a list.")]
ModelName = Annotated[str | None, Option("--model", help="By default, the best that is live.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Offset = Annotated[int, Option(min=0, help="Skip this many places.")]
Exclude = Annotated[list[str] | None, Option(metavar="ITEM", help="Leave out. Repeatable.")]
Where = Annotated[
    list[str] | None,
    Option(metavar="TEST", help='Such as category=furniture or "price<=50". Repeatable.'),
]
SimilarMode = Annotated[
    Literal["next", "alternatives"], Option(help="What is taken next, or the same kind of thing.")
]
HERE = Path()
