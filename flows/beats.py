"""The two beats."""

from typing import Annotated

from pydantic import Field

from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.intake import ingest_what_passes
from twinbeat.releases.draft import is_up_to_date
from twinbeat.storage import pinned
from twinbeat.summaries import ReleaseSummary, RetrainSummary
from twinbeat.tasks.intake import check_snapshot, held_snapshot
from twinbeat.tasks.releasing import (
    check_release,
    keep_live_release,
    place_new_arrivals,
    publish,
    start_draft,
)
from twinbeat.tasks.training import activate_models, on_probation, train_models
from twinbeat.workspace import Workspace

Models = Annotated[list[str] | None, Field(description="The models to fit. Empty: all in use.")]


@flow
def retrain(workspace: Folder, models: Models = None) -> RetrainSummary:
    """Take in new data, fit the models again, and publish with them."""
    place = Workspace.at(workspace)
    names = place.settings().chosen_models(models)
    ingest_what_passes(place)
    with held_snapshot(place) as snapshot, pinned(place.models):
        check_snapshot(place, snapshot)
        training = train_models(place, snapshot, names)
        activate_models(place, training)
    with on_probation(place, training):
        return RetrainSummary.of(training, refresh(place.root))


@flow
def refresh(workspace: Folder) -> ReleaseSummary:
    """Take in new data and publish it with the models already trained."""
    place = Workspace.at(workspace)
    ingest_what_passes(place)
    with place.lock("refresh"), held_snapshot(place) as snapshot:
        if is_up_to_date(place, snapshot):
            return keep_live_release(place)
        check_snapshot(place, snapshot)
        draft = start_draft(place, snapshot)
        for name in draft.manifest.models:
            place_new_arrivals(place, snapshot, draft, name)
        check_release(place, snapshot, draft)
        return publish(place, draft)
