"""The flow that measures quality. It changes neither the models nor the live release."""

from typing import Annotated

from pydantic import Field

from twinbeat.core.storage import pinned
from twinbeat.evaluation.results import Evaluation
from twinbeat.flows.flow import Folder, flow
from twinbeat.flows.intake import ingest_what_passes
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.evaluation import evaluate_live_models, replay_history
from twinbeat.tasks.intake import check_snapshot, held_snapshot

WithReplay = Annotated[
    bool, Field(description="Also walk through history, to see how the models age. It is slow.")
]


@flow
def evaluate(workspace: Folder, replay: WithReplay = False) -> Evaluation:
    """Measure the models on held-out events, and write reports/evaluation.html."""
    place = Workspace.at(workspace)
    ingest_what_passes(place)
    with held_snapshot(place) as snapshot, pinned(place.models):
        check_snapshot(place, snapshot)
        trials = StoredTrials(place, snapshot)
        replayed = replay_history(place, trials) if replay else None
        return evaluate_live_models(place, trials, replayed)
