"""Measuring models, and the gate that protects the live ones."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from twinbeat.core.errors import GateError
from twinbeat.core.gates import Verdict
from twinbeat.core.storage import replacing
from twinbeat.evaluation.results import Evaluation, Replay
from twinbeat.pipeline.problems import record
from twinbeat.pipeline.releases.active import Lineup, activate, read_active
from twinbeat.pipeline.replay import replay
from twinbeat.pipeline.summaries import Training
from twinbeat.pipeline.training.lineup_quality import evaluate_live, evaluate_new
from twinbeat.pipeline.training.promotion_gate import MEASURES, judge_promotion
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.workspace import Workspace
from twinbeat.reports.html import to_html
from twinbeat.reports.quality_report import report
from twinbeat.tasks.step import step
from twinbeat.tasks.training import candidates, keep_verdict
from twinbeat.warehouse.snapshot import Snapshot

REFUSED = "The promotion gate refused it. `twinbeat retrain --force` overrides that."
OVERRIDE = (
    "The live models stay and go on refreshing. The scores are in reports/evaluation.html. To use "
    "the new models anyway, run `twinbeat retrain --force`, or set the flow's `force` parameter."
)
STOPPED = "The retrain stopped before it could publish them. Its run says why."


@step("Replay history")
def replay_history(workspace: Workspace, trials: StoredTrials) -> Replay:
    registry, live = workspace.settings.registry, _live(workspace, trials.snapshot)
    return replay(trials.split, registry, list(live) or registry.use)


@step("Evaluate the live models")
def evaluate_live_models(
    workspace: Workspace, trials: StoredTrials, replayed: Replay | None
) -> Evaluation:
    evaluation = evaluate_live(trials, _live(workspace, trials.snapshot))
    evaluation.replay = replayed
    _write_report(workspace, evaluation)
    return evaluation


@step("Evaluate the new models")
def evaluate_new_models(
    workspace: Workspace, trials: StoredTrials, training: Training
) -> Evaluation:
    lineup = candidates(workspace, trials.snapshot, training)
    return evaluate_new(trials, lineup, _live(workspace, trials.snapshot))


@step("Promotion gate")
def check_promotion(
    workspace: Workspace,
    snapshot: Snapshot,
    training: Training,
    evaluation: Evaluation,
    force: bool,
) -> Verdict:
    """Also notes its outcome in the evaluation, and writes the report."""
    recorded = read_active(workspace).scorecard
    judged = judge_promotion(workspace, evaluation.scorecard, recorded, evaluation.against_live)
    protects = bool(_live(workspace, snapshot))
    verdict = judged if protects and not force else judged.waiving(MEASURES)
    record(workspace, verdict, [version.model for version in training.versions])
    overridden = protects and not judged.passed
    evaluation.subject = "refused" if not verdict.passed else "forced" if overridden else "accepted"
    unmet = sorted((c for c in judged.checks if not c.passed), key=lambda c: not c.critical)
    evaluation.findings = [check.cause or str(check) for check in unmet]
    _write_report(workspace, evaluation)
    if not verdict.passed:
        refused = {version.model: REFUSED for version in training.versions}
        activate(workspace, [], training.left_out | refused)  # So that the status says why.
        raise GateError(f"{verdict.reason} {OVERRIDE}", verdict)
    return keep_verdict(verdict, *(version.folder(workspace) for version in training.versions))


@contextmanager
def correcting_report(
    workspace: Workspace, training: Training, evaluation: Evaluation
) -> Iterator[None]:
    """The report says that the new models were accepted, which misleads if they never go live."""
    try:
        yield
    except BaseException as error:  # A cancellation too.
        with suppress(OSError):  # A full disk must not hide the error.
            active = read_active(workspace).models.values()
            if not any(version in active for version in training.versions):
                evaluation.subject = "unpublished"
                # Another error's text may hold a path or an id, and the report is served.
                evaluation.findings.insert(
                    0, str(error) if isinstance(error, GateError) else STOPPED
                )
                _write_report(workspace, evaluation)
        raise


def _live(workspace: Workspace, snapshot: Snapshot) -> Lineup:
    """The active models that can serve this snapshot. They are served even if `use` has changed."""
    models = read_active(workspace).models
    return {name: version for name, version in models.items() if version.suits(snapshot.info)}


def _write_report(workspace: Workspace, evaluation: Evaluation) -> None:
    page = to_html(f"Quality of {workspace.root.name}", report(evaluation))
    with replacing(workspace.evaluation_report) as scratch:
        scratch.write_text(page, encoding="utf-8")
