"""The two beats, and undoing a retrain."""

import gc
from contextlib import ExitStack
from typing import Annotated

from prefect.client.schemas.objects import FlowRun
from pydantic import Field

from twinbeat.core.gates import Verdict
from twinbeat.core.storage import pinned
from twinbeat.evaluation.results import Evaluation
from twinbeat.flows.flow import Folder, beat
from twinbeat.flows.intake import AcceptLoss, ingest_what_passes
from twinbeat.pipeline.problems import standing_problems
from twinbeat.pipeline.releases.active import Promotion
from twinbeat.pipeline.releases.draft import is_up_to_date, undo_promotion
from twinbeat.pipeline.summaries import ReleaseSummary, RetrainSummary, Training
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.cluster import cluster
from twinbeat.tasks.drift import ask_for_early_retrain
from twinbeat.tasks.evaluation import check_promotion, correcting_report, evaluate_new_models
from twinbeat.tasks.intake import check_snapshot, held_snapshot
from twinbeat.tasks.releasing import (
    check_release,
    keep_live_release,
    place_new_arrivals,
    publish,
    rebuild_neighbours,
    start_draft,
    tidy,
)
from twinbeat.tasks.training import (
    promotion_of,
    return_to_earlier_models,
    train_models,
)

Models = Annotated[list[str] | None, Field(description="The models to fit. Empty: all in use.")]
Force = Annotated[bool, Field(description="Use the new models even if the promotion gate refuses.")]


@beat
def retrain(workspace: Folder, models: Models = None, force: Force = False) -> RetrainSummary:
    """Take in new data, fit the models again, and publish with them."""
    place = Workspace.at(workspace)
    names = place.settings.registry.chosen(models)
    ingest_what_passes(place)
    with ExitStack() as pins:
        training, evaluation, verdict = _train(place, names, force, pins)
        gc.collect()  # Prefect's records of the tasks refer to each other, and to all the data.
        promotion = promotion_of(training, evaluation.scorecard, force)
        with correcting_report(place, training, evaluation):
            ingest_what_passes(place)
            while not (release := _bring_up_to_date(place, promotion=promotion)).published:
                pass  # A rollback came between the draft and its publishing.
    tidy(place)
    return RetrainSummary.of(training, verdict, release)


@retrain.on_cancellation
def _undo_cancelled_retrain(flow: object, flow_run: FlowRun, state: object) -> None:
    """Its runner calls this. The request may have come just after the models went live."""
    undo_promotion(Workspace.at(flow_run.parameters["workspace"]), str(flow_run.id))


@beat
def refresh(workspace: Folder, force: AcceptLoss = False) -> ReleaseSummary:
    """Take in new data and publish it with the models already trained."""
    place = Workspace.at(workspace)
    ingest_what_passes(place, force)
    release = _bring_up_to_date(place, force)
    if release.published:
        tidy(place)
    return release


@beat
def rollback(workspace: Folder) -> ReleaseSummary:
    """Publish today's data with the models from before the last retrain, until the next one."""
    place = Workspace.at(workspace)
    return_to_earlier_models(place)
    release = _bring_up_to_date(place)
    tidy(place)
    return release


def _train(
    workspace: Workspace, names: list[str], force: bool, pins: ExitStack
) -> tuple[Training, Evaluation, Verdict]:
    """`pins` keep the new versions from being pruned, and make `forget` wait for them."""
    with cluster(workspace), held_snapshot(workspace) as snapshot:
        pins.enter_context(pinned(snapshot.folder))
        pins.enter_context(pinned(workspace.models))
        check_snapshot(workspace, snapshot)
        trials = StoredTrials(workspace, snapshot)
        training = train_models(trials, names)
        evaluation = evaluate_new_models(workspace, trials, training)
        verdict = check_promotion(workspace, snapshot, training, evaluation, force)
    return training, evaluation, verdict


def _bring_up_to_date(
    workspace: Workspace, force: bool = False, promotion: Promotion | None = None
) -> ReleaseSummary:
    with (
        workspace.lock("refresh"),
        held_snapshot(workspace, whole=force or bool(promotion)) as snapshot,
    ):
        if not promotion and is_up_to_date(workspace, snapshot):
            # A retrain may have been refused this very snapshot, and only a pass ends that.
            if any(problem.gate == "snapshot" for problem in standing_problems(workspace)):
                check_snapshot(workspace, snapshot)
            return keep_live_release(workspace)
        check_snapshot(workspace, snapshot)
        draft = start_draft(workspace, snapshot, promotion)
        for name in draft.manifest.models:
            place_new_arrivals(workspace, snapshot, draft, name)
        # Only a retrain waits for every row. A rollback, above all, must be quick.
        rebuild_neighbours(workspace, draft, thorough=promotion is not None)
        check_release(workspace, snapshot, draft, force, promotion)
        summary = publish(workspace, draft, promotion)
        ask_for_early_retrain(workspace, snapshot)
        return summary
