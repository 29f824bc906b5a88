"""The decorator that makes a function one of our flows."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

from prefect import Flow
from pydantic import Field

from twinbeat.flows.connection import connected
from twinbeat.workspace import Workspace

P = ParamSpec("P")
R = TypeVar("R")

Folder = Annotated[Path, Field(description="The folder that holds twinbeat.toml.")]


class WorkspaceFlow(Flow[P, R]):
    def __call__(self, workspace: Path | str, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        place = Workspace.at(workspace)
        place.settings()  # A mistake there is told at once, and leaves nothing behind.
        with connected(place):
            return super().__call__(place.root, *args, **kwargs)


def flow(function: Callable[P, R]) -> Flow[P, R]:
    return WorkspaceFlow(function, name=f"twinbeat-{function.__name__}", persist_result=False)
