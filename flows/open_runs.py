"""Ending runs that the server still takes to be in progress."""

from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.client.schemas.objects import FlowRun, State

OPEN = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}


def open_runs(client: SyncPrefectClient, **which: Any) -> list[FlowRun]:
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(which | OPEN))


def end_run(client: SyncPrefectClient, run: FlowRun, state: State[Any]) -> None:
    """With its subflows and tasks. This frees its deployment's slot too."""
    this = {"any_": [run.id]}
    for subflow in open_runs(client, parent_flow_run_id=this):
        end_run(client, subflow, state)
    tasks = TaskRunFilter.model_validate({"flow_run_id": this} | OPEN)
    for task in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task.id, state, force=True)
    client.set_flow_run_state(run.id, state, force=True)
