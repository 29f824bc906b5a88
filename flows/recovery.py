"""Finding the runs that died with their worker.

A server keeps its leases on slots in memory. If it restarts while a run dies, as in a reboot,
nothing ever frees that run's slot. So each run on a work pool locks a file in the workspace, and
an open run without its lock is dead.
"""

import fcntl
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from prefect import Flow, State
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.states import Crashed
from pydantic import BaseModel

from twinbeat.cadence import workspace_key, workspace_tag
from twinbeat.flows.connection import server_client
from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.open_runs import end_run, open_runs
from twinbeat.tasks.journal import note
from twinbeat.workspace import Workspace

TIME_TO_LOCK = timedelta(seconds=10)
TIME_TO_START_OR_STOP = timedelta(minutes=5)
"""As long as Prefect keeps a slot for a run that is starting."""
DIED = "The run's process is gone: its worker was killed, or its machine restarted."


class Recovery(BaseModel, title="Recovered"):
    crashed: list[str]
    started_again: list[str]


@flow
def recover(workspace: Folder) -> Recovery:
    """Free the slots of runs that died with their worker. An automation starts it when needed."""
    with server_client() as client:
        dead = _crash_dead_runs(client, Workspace.at(workspace))
        repeated = [run for run in dead if _repeat_skipped_run(client, run)]
    recovery = Recovery(
        crashed=[run.name for run in dead], started_again=[run.name for run in repeated]
    )
    note(recovery)
    return recovery


def watch_on_work_pool(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """An `on_running` hook. Through it a refresh finds a dead retrain before the next is due."""
    if not (flow_run.deployment_id and flow_run.work_pool_name):
        return
    lock = _lock_of(flow_run)
    lock.parent.mkdir(parents=True, exist_ok=True)
    # Never closed: the system lets go when the process ends, however it ends.
    fcntl.flock(os.open(lock, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_EX)
    if flow.name != recover.name:
        with server_client() as client:
            _crash_dead_runs(client, Workspace.at(flow_run.parameters["workspace"]))


def _crash_dead_runs(client: SyncPrefectClient, workspace: Workspace) -> list[FlowRun]:
    # Listed before the runs are, so that the lock of a run that starts now is not deleted.
    locks = set(_locks(workspace).glob("*"))
    tagged = open_runs(client, tags={"all_": [workspace_tag(workspace_key(workspace))]})
    runs = [run for run in tagged if run.deployment_id and run.work_pool_name]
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
        with lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def _repeat_skipped_run(client: SyncPrefectClient, dead: FlowRun) -> bool:
    """The last one that was cancelled because the dead run had the slot."""
    assert dead.deployment_id and dead.state
    since = {
        "deployment_id": {"any_": [dead.deployment_id]},
        "state": {"type": {"any_": ["CANCELLED"]}},
        "expected_start_time": {"after_": dead.state.timestamp, "before_": datetime.now(UTC)},
    }
    skipped = client.read_flow_runs(
        flow_run_filter=FlowRunFilter.model_validate(since),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
    )
    for run in skipped:
        if run.state and "concurrency limit" in (run.state.message or ""):
            client.create_flow_run_from_deployment(dead.deployment_id, parameters=run.parameters)
            return True
    return False


def _locks(workspace: Workspace) -> Path:
    return workspace.state / "locks" / "runs"


def _lock_of(run: FlowRun) -> Path:
    return _locks(Workspace.at(run.parameters["workspace"])) / f"{run.id}.lock"
