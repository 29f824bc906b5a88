"""Giving a flow a server to run on: the configured one, or one of the workspace's own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.settings import get_current_settings, temporary_settings
from pydantic import Field

from twinbeat.prefect_server.process import brief_server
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


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    if get_current_settings().api.url:
        yield
        return
    with brief_server(workspace) as server, temporary_settings({"api.url": server.api_url}):
        try:
            yield
        finally:
            flush()


def flush() -> None:
    """Task runs and logs travel in the background, and would be lost if the server stopped."""
    EventsWorker.drain_all()
    APILogWorker.drain_all()
