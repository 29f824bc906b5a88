"""Erasing users. Only the step that makes their tombstones sees an id."""

from pydantic import BaseModel, SecretStr

from twinbeat.pipeline import forgetting
from twinbeat.pipeline.forgetting import PurgeReport, RetirementReport
from twinbeat.pipeline.releases.changes import accept_changes
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.step import step
from twinbeat.warehouse.erasure import ErasureReport, erase
from twinbeat.warehouse.tombstones import add_tombstone


class Tombstoned(BaseModel, title="Users to forget"):
    new: int
    already_forgotten: int


@step("Keep the users out from now on")
def tombstone_users(workspace: Workspace, ids: list[SecretStr]) -> Tombstoned:
    """Stored ids have no space around them, and a masked field does not show a pasted one."""
    users = {each.get_secret_value().strip() for each in ids}
    # A blank id sorts first, so it is refused before any tombstone is made.
    new = sum(add_tombstone(workspace, user) for user in sorted(users))
    return Tombstoned(new=new, already_forgotten=len(users) - new)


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
