"""The two beats, and undoing a retrain."""

from typing import Annotated

from pydantic import Field

from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.intake import AcceptLoss, ingest_what_passes
from twinbeat.gates import Verdict
from twinbeat.releases.draft import is_up_to_date
from twinbeat.storage import pinned
from twinbeat.summaries import ReleaseSummary, RetrainSummary, Training
from twinbeat.tasks.cluster import cluster
from twinbeat.tasks.drift import ask_for_early_retrain
from twinbeat.tasks.evaluation import check_promotion, evaluate_new_models
from twinbeat.tasks.intake import check_snapshot, held_snapshot
from twinbeat.tasks.releasing import (
    check_release,
    keep_live_release,
    place_new_arrivals,
    publish,
    rebuild_neighbours,
    start_draft,
)
from twinbeat.tasks.training import (
    activate_models,
    on_probation,
    return_to_earlier_models,
    train_models,
)
from twinbeat.training.trials import Trials
from twinbeat.workspace import Workspace

Models = Annotated[list[str] | None, Field(description="The models to fit. Empty: all in use.")]
Force = Annotated[bool, Field(description="Use the new models even if the promotion gate refuses.")]


@flow
def retrain(workspace: Folder, models: Models = None, force: Force = False) -> RetrainSummary:
    """Take in new data, fit the models again, and publish with them."""
    place = Workspace.at(workspace)
    names = place.settings().chosen_models(models)
    ingest_what_passes(place)
    training, verdict = _train(place, names, force)
    Trials.let_go()
    with on_probation(place, training):
        return RetrainSummary.of(training, verdict, refresh(place.root))


@flow
def refresh(workspace: Folder, force: AcceptLoss = False) -> ReleaseSummary:
    """Take in new data and publish it with the models already trained."""
    place = Workspace.at(workspace)
    ingest_what_passes(place, force)
    return _bring_up_to_date(place, force)


@flow
def rollback(workspace: Folder) -> ReleaseSummary:
    """Publish today's data with the models from before the last retrain, until the next one."""
    place = Workspace.at(workspace)
    return_to_earlier_models(place)
    return _bring_up_to_date(place)


def _train(workspace: Workspace, names: list[str], force: bool) -> tuple[Training, Verdict]:
    with held_snapshot(workspace) as snapshot, pinned(workspace.models):
        check_snapshot(workspace, snapshot)
        with cluster(workspace):
            training = train_models(workspace, snapshot, names)
        evaluation = evaluate_new_models(workspace, snapshot, training)
        verdict = check_promotion(workspace, snapshot, training, evaluation, force)
        activate_models(workspace, training, evaluation.scorecard, force)
    return training, verdict


def _bring_up_to_date(workspace: Workspace, force: bool = False) -> ReleaseSummary:
    with workspace.lock("refresh"), held_snapshot(workspace) as snapshot:
        if is_up_to_date(workspace, snapshot):
            return keep_live_release(workspace)
        check_snapshot(workspace, snapshot)
        draft = start_draft(workspace, snapshot)
        for name in draft.manifest.models:
            place_new_arrivals(workspace, snapshot, draft, name)
        rebuild_neighbours(workspace, snapshot, draft)
        check_release(workspace, snapshot, draft, force)
        summary = publish(workspace, draft)
        ask_for_early_retrain(workspace, snapshot)
        return summary
