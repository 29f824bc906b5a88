"""Asking for a retrain ahead of its schedule."""

from prefect.events import emit_event

from twinbeat.pipeline.drift import EARLY_RETRAIN_EVENT, Drift, assess
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server.keys import resource_id, workspace_key
from twinbeat.tasks.step import step
from twinbeat.warehouse.snapshot import Snapshot


@step("Measure drift")
def ask_for_early_retrain(workspace: Workspace, snapshot: Snapshot) -> Drift:
    drift = assess(workspace, snapshot)
    if drift.asked:
        resource = {"prefect.resource.id": resource_id(workspace_key(workspace))}
        emit_event(EARLY_RETRAIN_EVENT, resource, payload=drift.model_dump())
    return drift
