"""Erasing the users who have tombstones. No step is given an id."""

from twinbeat import forgetting
from twinbeat.forgetting import PurgeReport, RetirementReport
from twinbeat.releases.changes import accept_changes
from twinbeat.tasks.step import step
from twinbeat.warehouse.erasure import ErasureReport, erase
from twinbeat.workspace import Workspace


@step("Erase from the warehouse")
def erase_users(workspace: Workspace) -> ErasureReport:
    report = erase(workspace)
    if report.events:
        accept_changes(workspace)  # However much of the data was theirs, it must not stay live.
    return report


@step("Wait for older runs, and delete their snapshots")
def outlast_older_runs(workspace: Workspace) -> None:
    forgetting.outlast_older_runs(workspace)


@step("Retire the older models")
def retire_models(workspace: Workspace) -> RetirementReport:
    return forgetting.retire_models(workspace)


@step("Delete the older versions and releases")
def purge(workspace: Workspace) -> PurgeReport:
    return forgetting.purge(workspace)
