"""The flow that an automation starts when a run on a work pool finds its slot taken."""

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from pydantic import BaseModel

from twinbeat.flows.connection import server_client
from twinbeat.flows.dead_runs import crash_dead_runs, hold_run_lock
from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.journal import note


class Recovery(BaseModel, title="Recovered"):
    crashed: list[str]
    started_again: list[str]


@flow
def recover(workspace: Folder) -> Recovery:
    """Free the slots of runs that died with their worker. An automation starts it when needed."""
    hold_run_lock()
    with server_client() as client:
        dead = crash_dead_runs(client, Workspace.at(workspace))
        repeated = [run for run in dead if _repeat_skipped_run(client, run)]
    recovery = Recovery(
        crashed=[run.name for run in dead], started_again=[run.name for run in repeated]
    )
    note(recovery)
    return recovery


def _repeat_skipped_run(client: SyncPrefectClient, dead: FlowRun) -> bool:
    """The last one that was cancelled because the dead run had the slot."""
    assert dead.deployment_id and dead.state
    since = {
        "deployment_id": {"any_": [dead.deployment_id]},
        "state": {"type": {"any_": ["CANCELLED"]}},
        "expected_start_time": {"after_": dead.state.timestamp},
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
