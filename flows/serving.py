"""Running a workspace's deployments on this machine, and leaving no run open afterwards."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import State
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from twinbeat.core.errors import TwinbeatError
from twinbeat.core.processes import ChildProcess
from twinbeat.flows.connection import server_client
from twinbeat.flows.deployments import pause
from twinbeat.flows.open_runs import end_run, open_runs
from twinbeat.pipeline.workspace import Workspace

CANCEL_SECONDS = 10
"""For the runner to cancel its runs. One that is deep in a kernel is killed, and loses nothing."""


@contextmanager
def serving(workspace: Workspace, deployments: Collection[UUID]) -> Iterator[ChildProcess]:
    """The caller must be the workspace's `sole_operator`."""
    _end_open_runs(deployments, Crashed(message="Twinbeat was killed during this run."))
    runner = _start_runner(workspace, deployments)
    try:
        yield runner
    finally:
        runner.stop()
        with suppress(TwinbeatError):  # If the server has gone, the next start sees to it.
            _end_open_runs(deployments, Cancelled(message="Twinbeat was stopped."))
            pause(deployments)


def _start_runner(workspace: Workspace, deployments: Collection[UUID]) -> ChildProcess:
    workspace.prefect_home.mkdir(parents=True, exist_ok=True)
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    return ChildProcess(
        "The process that starts the runs",
        ["twinbeat.flows.runner", *deployments],
        log=workspace.prefect_home / "runner.log",
        grace=CANCEL_SECONDS,
        # Runs keep their whole logs on the server.
        env={**os.environ, **settings, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"},
        cwd=workspace.prefect_home,  # Runs import from their folder before anywhere else.
    )


def _end_open_runs(deployments: Collection[UUID], state: State[Any]) -> None:
    with server_client() as client:
        for run in open_runs(client, deployment_id={"any_": list(deployments)}):
            end_run(client, run, state)
