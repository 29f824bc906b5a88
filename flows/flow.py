"""The decorator that makes a function one of our flows."""

from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeVar

from prefect import Flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run
from prefect.states import Completed, Failed
from pydantic import BaseModel, Field

from twinbeat.core.errors import GateError, NotFoundError, TwinbeatError
from twinbeat.core.threads import limit_native_threads
from twinbeat.flows.connection import connected
from twinbeat.pipeline.problems import Problem, clear, report, standing_problems, trouble
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.blocks import show
from twinbeat.reports.markdown import to_markdown
from twinbeat.reports.outcome import outcome
from twinbeat.reports.run_report import tell
from twinbeat.tasks.journal import journal
from twinbeat.tasks.prefect_server.keys import workspace_key

P = ParamSpec("P")
R = TypeVar("R")

Folder = Annotated[Path, Field(description="The folder that holds twinbeat.toml.")]


NEEDS_ATTENTION = "NeedsAttention"


class StandingProblemsError(TwinbeatError):
    """The beat did its work, which `result` tells, but is not to look green."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class WorkspaceFlow(Flow[P, R]):
    def __call__(self, workspace: Path | str, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        place = Workspace.at(workspace)
        place.checked()
        with connected(place):
            try:
                return super().__call__(place.root, *args, **kwargs)
            except StandingProblemsError as standing:
                return standing.result


def flow(function: Callable[P, R], is_beat: bool = False) -> Flow[P, R]:
    """Every run gets a readable name, and gives its outcome in its state, log and one artifact."""
    name = function.__name__.replace("_", "-")

    @wraps(function)
    def narrated(*args: P.args, **kwargs: P.kwargs) -> Any:
        workspace = Workspace.at(flow_run.parameters["workspace"])
        limit_native_threads()
        with journal() as reports:
            try:
                result = function(*args, **kwargs)
            except Exception as error:
                with suppress(OSError):  # A full disk must not hide the error.
                    if is_beat and not isinstance(error, GateError | NotFoundError):
                        reason = f"The last {name} failed: {error}"
                        report(workspace, Problem(gate="run", subject=name, reason=reason))
                said = f"The {name} failed. {error}"
                _tell(workspace, name, reports, said, failed=True)
                if not isinstance(error, TwinbeatError):
                    raise
                # Our own errors name their cause, and a traceback would only hide it.
                others = [
                    problem
                    for problem in standing_problems(workspace)
                    if is_beat and problem.reason not in said and problem.key != ("run", name)
                ]
                return Failed(message=f"{said} {trouble(others)}" if others else said, data=error)
        clear(workspace, "run", name)
        said, problems = outcome(reports), standing_problems(workspace)
        _tell(workspace, name, reports, said)
        if is_beat and problems:
            message = f"{trouble(problems)} This run: {said}"
            data = StandingProblemsError(message, result)
            return Failed(name=NEEDS_ATTENTION, message=message, data=data)
        return Completed(message=said, data=result)

    return WorkspaceFlow(
        narrated, name=f"twinbeat-{name}", flow_run_name=_run_name, persist_result=False
    )


def beat(function: Callable[P, R]) -> Flow[P, R]:
    """A flow whose failure is a standing problem, and whose runs are red while any stands."""
    return flow(function, is_beat=True)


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


def _tell(
    workspace: Workspace, name: str, reports: list[BaseModel], said: str, failed: bool = False
) -> None:
    problems, logger = standing_problems(workspace), get_run_logger()
    (logger.error if failed else logger.info)("%s", said)
    if problems and not flow_run.parent_flow_run_id:
        logger.warning("%s", trouble(problems))
    story = to_markdown(tell(reports, said, problems))
    create_markdown_artifact(story, key=f"{name}-{workspace_key(workspace)}")
