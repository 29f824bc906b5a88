"""Measuring models, and the gate that protects the live ones."""

from twinbeat.errors import GateError
from twinbeat.evaluation.comparison import compare
from twinbeat.evaluation.promotion import MEASURES, judge_promotion
from twinbeat.evaluation.replay import replay
from twinbeat.evaluation.results import Evaluation, Replay
from twinbeat.evaluation.rule_costs import rule_variants
from twinbeat.gates import Verdict
from twinbeat.problems import record
from twinbeat.reports.html import to_html
from twinbeat.reports.quality import describe
from twinbeat.snapshot import Snapshot
from twinbeat.storage import replacing
from twinbeat.summaries import Training
from twinbeat.tasks.step import step
from twinbeat.tasks.training import candidates, keep_verdict
from twinbeat.training.active import activate, read_active
from twinbeat.training.trials import Trials
from twinbeat.workspace import Workspace

REFUSED = "The promotion gate refused it. `twinbeat retrain --force` overrides that."
OVERRIDE = (
    "The live models stay and go on refreshing. The scores are in reports/evaluation.html. To use "
    "the new models anyway, run `twinbeat retrain --force`, or set the flow's `force` parameter."
)


@step("Replay history")
def replay_history(workspace: Workspace, snapshot: Snapshot) -> Replay:
    trials, live = Trials.of(workspace, snapshot), candidates(workspace, snapshot, Training())
    return replay(trials.split, trials.settings, list(live) or trials.settings.use)


@step("Evaluate the live models")
def evaluate_live_models(
    workspace: Workspace, snapshot: Snapshot, replayed: Replay | None
) -> Evaluation:
    trials, live = Trials.of(workspace, snapshot), candidates(workspace, snapshot, Training())
    evaluation = compare(trials, live, rule_variants(trials.split, snapshot.item_ids()))
    evaluation.replay = replayed
    return _reported(workspace, evaluation)


@step("Evaluate the new models")
def evaluate_new_models(workspace: Workspace, snapshot: Snapshot, training: Training) -> Evaluation:
    lineup = candidates(workspace, snapshot, training)
    return _reported(workspace, compare(Trials.of(workspace, snapshot), lineup))


@step("Promotion gate")
def check_promotion(
    workspace: Workspace,
    snapshot: Snapshot,
    training: Training,
    evaluation: Evaluation,
    force: bool,
) -> Verdict:
    """Live models that cannot serve this snapshot, or none, leave nothing to protect."""
    active = read_active(workspace)
    protects = any(version.suits(snapshot.info) for version in active.models.values())
    verdict = judge_promotion(workspace, evaluation.scorecard, active.scorecard)
    if force or not protects:
        verdict = verdict.waiving(MEASURES)
    record(workspace, verdict)
    if not verdict.passed:
        refused = {version.model: REFUSED for version in training.versions}
        activate(workspace, [], training.left_out | refused)  # So that the status says why.
        raise GateError(f"{verdict.reason} {OVERRIDE}", verdict)
    return keep_verdict(verdict, *(version.folder(workspace) for version in training.versions))


def _reported(workspace: Workspace, evaluation: Evaluation) -> Evaluation:
    page = to_html(f"Quality of {workspace.root.name}", describe(evaluation))
    with replacing(workspace.evaluation_report) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return evaluation
