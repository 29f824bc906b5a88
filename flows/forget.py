"""Forgetting a user. Prefect records a flow's parameters, so the flow is never given the id."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from twinbeat.core.errors import GateError
from twinbeat.core.ids import Id, text_of
from twinbeat.flows.beats import refresh, retrain
from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.forgetting import PurgeReport, tainted_models
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.forget import erase_users, outlast_older_runs, purge, retire_models
from twinbeat.warehouse.erasure import ErasureReport
from twinbeat.warehouse.tombstones import add_tombstone


class ForgetSummary(BaseModel):
    erased: ErasureReport
    dropped_models: list[str]
    purged: PurgeReport
    release: str | None
    repeated: bool = False
    """The user had a tombstone already."""


def forget(workspace: Path | str, user: Id) -> ForgetSummary:
    """Erase a user from the workspace, and keep them out. Run it again if it was interrupted."""
    place = Workspace.at(workspace)
    place.checked()
    is_new = add_tombstone(place, text_of(user))
    return erase_forgotten(place.root).model_copy(update={"repeated": not is_new})


@flow
def erase_forgotten(workspace: Folder) -> ForgetSummary:
    """Erase every user who has a tombstone, retrain, publish, and delete all that is older."""
    place = Workspace.at(workspace)
    erased = erase_users(place)
    before = list(read_active(place).models)
    tried = _retrain_tainted(place, tried=[])
    outlast_older_runs(place)
    _retrain_tainted(place, tried)  # One of those runs may have brought a model of its own.
    retire_models(place)
    dropped = [name for name in before if name not in read_active(place).models]
    if read_active(place).models:
        with suppress(GateError):
            refresh(place.root)
    purged, live = purge(place), live_release(place)
    release = live.manifest.name if live else None
    return ForgetSummary(erased=erased, dropped_models=dropped, purged=purged, release=release)


def _retrain_tainted(workspace: Workspace, tried: list[str]) -> list[str]:
    """A refused gate fails its own run. It is no reason to keep what was learnt from the user."""
    models = [name for name in tainted_models(workspace) if name not in tried]
    if models:
        with suppress(GateError):
            retrain(workspace.root, models, force=True)
    return models
