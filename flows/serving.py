"""Running a workspace's deployments on this machine, and leaving no run open afterwards."""

import os
import signal
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import State
from prefect.settings import get_current_settings
from prefect.states import Cancelled, Crashed

from twinbeat.core.errors import TwinbeatError
from twinbeat.flows.connection import server_client
from twinbeat.flows.deployments import pause
from twinbeat.flows.open_runs import end_run, open_runs
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.logs import rotate

CANCEL_SECONDS = 10


@dataclass(frozen=True)
class RunnerProcess:
    process: subprocess.Popen[bytes]
    log: Path

    def check(self) -> None:
        rotate(self.log)
        if self.process.poll() is not None:
            raise TwinbeatError(f"The process that starts the runs has ended; see {self.log}.")


@contextmanager
def serving(workspace: Workspace, deployments: Collection[UUID]) -> Iterator[RunnerProcess]:
    """The caller must be the workspace's `sole_operator`."""
    _end_open_runs(deployments, Crashed(message="Twinbeat was killed during this run."))
    runner = _start_runner(workspace, deployments)
    try:
        yield runner
    finally:
        _stop(runner.process)
        with suppress(TwinbeatError):  # If the server has gone, the next start sees to it.
            _end_open_runs(deployments, Cancelled(message="Twinbeat was stopped."))
            pause(deployments)


def _start_runner(workspace: Workspace, deployments: Collection[UUID]) -> RunnerProcess:
    log = workspace.prefect_home / "runner.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    settings = get_current_settings().to_environment_variables(exclude_unset=True)
    with log.open("a") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "twinbeat.flows.runner", *map(str, deployments)],
            # Runs keep their whole logs on the server.
            env={**os.environ, **settings, "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING"},
            cwd=workspace.prefect_home,  # Runs import from their folder before anywhere else.
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    return RunnerProcess(process, log)


def _stop(runner: subprocess.Popen[bytes]) -> None:
    """The runner cancels its runs. One that is deep in a kernel is killed, which loses nothing."""
    runner.terminate()
    with suppress(subprocess.TimeoutExpired):
        runner.wait(CANCEL_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(runner.pid, signal.SIGKILL)
    runner.communicate()


def _end_open_runs(deployments: Collection[UUID], state: State[Any]) -> None:
    with server_client() as client:
        for run in open_runs(client, deployment_id={"any_": list(deployments)}):
            end_run(client, run, state)
