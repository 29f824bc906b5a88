"""The decorator that makes a function one of our tasks."""

import errno
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import State, Task
from prefect.cache_policies import NO_CACHE
from prefect.events import emit_event
from prefect.runtime import task_run

from twinbeat.core import progress
from twinbeat.core.errors import GateError
from twinbeat.core.memory import release_free_memory
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.journal import note
from twinbeat.tasks.prefect_server.keys import resource_id, workspace_key

P = ParamSpec("P")
R = TypeVar("R")

GATE_REFUSED = "twinbeat.gate.refused"
RETRY_SECONDS = [1.0, 4.0]
PASSING_TROUBLE = {errno.EAGAIN, errno.EBUSY, errno.EIO, errno.ESTALE, errno.ETIMEDOUT}


def step(run_name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    """`run_name` may use the arguments, as in "Fit {name}". It also labels the progress bar.

    The first argument is the workspace. A pydantic result goes into the run's artifact.
    """

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def tracked(*args: P.args, **kwargs: P.kwargs) -> R:
            try:
                with progress.step(str(task_run.name)):
                    result = function(*args, **kwargs)
            except GateError as refusal:
                note(refusal.report)
                _announce(task_run.parameters["workspace"], refusal)
                raise
            release_free_memory()
            note(result)
            return result

        return Task(
            tracked,
            task_run_name=run_name,
            cache_policy=NO_CACHE,
            persist_result=False,
            retries=len(RETRY_SECONDS),
            retry_delay_seconds=RETRY_SECONDS,
            retry_condition_fn=_may_pass,
        )

    return decorate


def _may_pass(task: object, task_run: object, state: State[Any]) -> bool:
    """A busy warehouse or a network file system may recover. Bad data and a full disk do not."""
    error = state.data
    if isinstance(error, OSError):
        return isinstance(error, ConnectionError) or error.errno in PASSING_TROUBLE
    return "Could not set lock" in str(error)


def _announce(workspace: Workspace, refusal: GateError) -> None:
    emit_event(
        GATE_REFUSED,
        resource={
            "prefect.resource.id": resource_id(workspace_key(workspace)),
            "prefect.resource.name": workspace.root.name,
        },
        payload={"reason": str(refusal)},
    )
