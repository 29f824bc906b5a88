"""Asking for a retrain ahead of its schedule."""

from prefect.events import emit_event

from twinbeat.cadence import resource_id, workspace_key
from twinbeat.drift import EARLY_RETRAIN_EVENT, Drift, assess
from twinbeat.snapshot import Snapshot
from twinbeat.tasks.step import step
from twinbeat.workspace import Workspace


@step("Measure drift")
def ask_for_early_retrain(workspace: Workspace, snapshot: Snapshot) -> Drift:
    drift = assess(workspace, snapshot)
    if drift.asked:
        resource = {"prefect.resource.id": resource_id(workspace_key(workspace))}
        emit_event(EARLY_RETRAIN_EVENT, resource, payload=drift.model_dump())
    return drift
