"""Finding the runs that died with their worker.

A server keeps its leases on slots in memory. If it restarts while a run dies, as in a reboot,
nothing ever frees that run's slot. So each run on a work pool locks a file in the workspace, and
an open run without its lock is dead.
"""

import fcntl
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import wraps
from pathlib import Path
from typing import Any

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext
from prefect.states import Crashed

from twinbeat.core.errors import TwinbeatError
from twinbeat.flows.connection import server_client
from twinbeat.flows.open_runs import end_run, open_runs
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.keys import workspace_key, workspace_tag

TIME_TO_LOCK = timedelta(seconds=10)
TIME_TO_START_OR_STOP = timedelta(minutes=5)
"""As long as Prefect keeps a slot for a run that is starting."""
DIED = "The run's process is gone: its worker was killed, or its machine restarted."


def watch(flow: Flow[..., Any]) -> None:
    """Each run looks for dead ones, so a refresh finds a dead retrain before the next is due."""
    function = flow.fn

    @wraps(function)
    def watching(*args: Any, **kwargs: Any) -> Any:
        if run := hold_run_lock():
            with suppress(TwinbeatError), server_client() as client:  # The next run tries again.
                crash_dead_runs(client, Workspace.at(run.parameters["workspace"]))
        return function(*args, **kwargs)

    flow.fn = watching  # An `on_running` hook would add two lines to the log of every run.


def hold_run_lock() -> FlowRun | None:
    """Returns the current run, if a worker started it."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    if not (run and _is_on_work_pool(run)):
        return None
    lock = _lock_of(run)
    lock.parent.mkdir(parents=True, exist_ok=True)
    # Never closed: the system lets go when the process ends, however it ends.
    fcntl.flock(os.open(lock, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)
    return run


def crash_dead_runs(client: SyncPrefectClient, workspace: Workspace) -> list[FlowRun]:
    # Listed before the runs are, so that the lock of a run that starts now is not deleted.
    locks = set(_locks(workspace).glob("*"))
    tagged = open_runs(client, tags={"all_": [workspace_tag(workspace_key(workspace))]})
    runs = list(filter(_is_on_work_pool, tagged))
    for ended in locks - set(map(_lock_of, runs)):
        ended.unlink(missing_ok=True)
    dead = [run for run in runs if _is_dead(client, run)]
    for run in dead:
        end_run(client, run, Crashed(message=DIED))
    return dead


def _is_dead(client: SyncPrefectClient, run: FlowRun) -> bool:
    assert run.state
    patience = TIME_TO_LOCK if run.state.is_running() else TIME_TO_START_OR_STOP
    if datetime.now(UTC) - run.state.timestamp < patience or _is_locked(_lock_of(run)):
        return False
    # It may have ended in good order since it was listed.
    return client.read_flow_run(run.id).state_id == run.state_id


def _is_locked(lock: Path) -> bool:
    try:
        with lock.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _is_on_work_pool(run: FlowRun) -> bool:
    return bool(run.deployment_id and run.work_pool_name)


def _locks(workspace: Workspace) -> Path:
    return workspace.state / "locks" / "runs"


def _lock_of(run: FlowRun) -> Path:
    return _locks(Workspace.at(run.parameters["workspace"])) / f"{run.id}.lock"
