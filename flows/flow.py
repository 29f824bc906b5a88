"""The decorator that makes a function one of our flows."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

from prefect import Flow
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run
from pydantic import BaseModel, Field

from twinbeat.cadence import workspace_key
from twinbeat.flows.connection import connected
from twinbeat.reports.blocks import show
from twinbeat.reports.markdown import to_markdown
from twinbeat.reports.story import tell
from twinbeat.tasks.journal import journal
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
    """Every run gets a readable name, and leaves one artifact whether it succeeds or fails."""
    name = function.__name__.replace("_", "-")

    @wraps(function)
    def narrated(*args: P.args, **kwargs: P.kwargs) -> R:
        with journal() as reports:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                _leave_artifact(name, reports, str(error))
                raise
        _leave_artifact(name, reports, None)
        return result

    return WorkspaceFlow(
        narrated, name=f"twinbeat-{name}", flow_run_name=_run_name, persist_result=False
    )


def _run_name() -> str:
    """Such as "retrain c5 in shop" or "backfill 2024-05-01 2024-05-07 dry-run in shop"."""
    parameters = dict(flow_run.parameters)
    folder = Workspace.at(parameters.pop("workspace")).root.name
    details = (
        key.replace("_", "-") if value is True else show(value)
        for key, value in parameters.items()
        if value
    )
    return " ".join([str(flow_run.flow_name).removeprefix("twinbeat-"), *details, "in", folder])


def _leave_artifact(name: str, reports: list[BaseModel], failure: str | None) -> None:
    key = workspace_key(Workspace.at(flow_run.parameters["workspace"]))
    create_markdown_artifact(to_markdown(tell(reports, failure)), key=f"{name}-{key}")
