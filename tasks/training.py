"""Fitting, judging and activating model versions."""

import traceback
from pathlib import Path

from prefect.runtime import flow_run

from twinbeat.core.errors import GateError, TwinbeatError, UnreachableError
from twinbeat.core.gates import Verdict, judge
from twinbeat.core.storage import write_json
from twinbeat.core.workers import require_shared
from twinbeat.evaluation.results import Scorecard
from twinbeat.models.base import Scorer
from twinbeat.models.fitting import place, unmet_need
from twinbeat.pipeline.problems import Problem, report
from twinbeat.pipeline.registry import BLEND, in_order
from twinbeat.pipeline.releases import active
from twinbeat.pipeline.releases.active import Lineup, Promotion
from twinbeat.pipeline.summaries import Trained, Training
from twinbeat.pipeline.training.fit import fit_version
from twinbeat.pipeline.training.model_gate import measure_model
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.ensemble import Scorers
from twinbeat.tasks.cluster import submit
from twinbeat.tasks.journal import note
from twinbeat.tasks.step import step
from twinbeat.warehouse.snapshot import Snapshot


@step("Fit {name}")
def fit_model(workspace: Workspace, trials: StoredTrials, name: str, peers: Lineup) -> Path:
    require_shared(trials.snapshot.folder)
    return fit_version(trials, name, peers).folder(workspace)


@step("Model gate for {folder.parent.name}")
def check_model(workspace: Workspace, snapshot: Snapshot, folder: Path, peers: Lineup) -> Trained:
    version, data = ModelVersion.read(folder), snapshot.dataset()
    lineup = peers | {version.model: version}
    model = Scorers(
        in_order(lineup),
        lambda name: place(lineup[name].load(workspace), data, lineup[name].last_serial),
    )[version.model]
    measures = measure_model(model, data, version.seed)
    verdict = judge(workspace.expectations, "model", version.model, measures).enforce()
    keep_verdict(verdict, folder)
    return Trained(version=version, summary=model.summary(), verdict=verdict)


def keep_verdict(verdict: Verdict, *folders: Path) -> Verdict:
    """Beside what it judged, for the explorer to show."""
    for folder in folders:
        write_json(folder / f"{verdict.gate}.verdict.json", verdict.model_dump())
    return verdict


def train_models(trials: StoredTrials, names: list[str]) -> Training:
    """A model that lacks what it needs, fails, or is refused is left out and the others go on."""
    workspace, snapshot, training = trials.workspace, trials.snapshot, Training()
    if names == [BLEND] and not candidates(workspace, snapshot, training):
        names = [BLEND, *(name for name in workspace.settings.registry.use if name != BLEND)]
    _train(trials, [name for name in names if name != BLEND], {}, training)
    if BLEND in names:
        peers = candidates(workspace, snapshot, training)
        peers.pop(BLEND, None)
        if peers:
            _train(trials, [BLEND], peers, training)
        else:
            training.left_out[BLEND] = "It cannot be fitted: there is no other model."
    if not training.versions:
        give_up(workspace, training)
    return training


def _train(trials: StoredTrials, names: list[str], peers: Lineup, training: Training) -> None:
    """Fits may run anywhere, side by side. Gates run here, in order, and so enter the journal."""
    workspace, snapshot = trials.workspace, trials.snapshot
    class_of = workspace.settings.registry.class_of
    lacks = {name: unmet_need(class_of(name), snapshot.dataset()) for name in names}
    fits = {
        name: submit(fit_model, workspace=workspace, trials=trials, name=name, peers=peers)
        for name in names
        if not lacks[name]
    }
    for name in names:
        if lacks[name]:
            training.left_out[name] = f"It cannot be fitted: {lacks[name]}."
            training.unsuited.append(name)
            continue
        try:
            training.versions.append(check_model(workspace, snapshot, fits[name](), peers).version)
        except Exception as error:
            if _stops_every_model(error):
                raise
            training.left_out[name] = reason = _reason(class_of(name), error)
            if not _has_nothing_to_score(workspace, name, error):
                report(workspace, Problem(gate="model", subject=name, reason=reason, models=[name]))


def _stops_every_model(error: Exception) -> bool:
    """Trouble with the disk, the workspace or the cluster is no fault of one model."""
    of_cluster = type(error).__module__.startswith(("distributed", "concurrent"))
    of_system = isinstance(error, OSError) and error.errno is not None
    return of_cluster or of_system or isinstance(error, UnreachableError)


def _reason(cls: type[Scorer], error: Exception) -> str:
    if isinstance(error, GateError):
        return str(error)
    cause = str(error)
    if not isinstance(error, TwinbeatError):
        places = [
            f" (in `{frame.f_code.co_name}`, {cls.__module__} line {line})"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") == cls.__module__
        ]
        cause = f"{type(error).__name__}: {error}{''.join(places[-1:])}"
    return f"Fitting {cls.name} failed, so it has no new version. {cause}"


def _has_nothing_to_score(workspace: Workspace, name: str, error: Exception) -> bool:
    """As on a log of a few rows. For a model that once had, that is a fault."""
    verdict = error.report if isinstance(error, GateError) else None
    if not isinstance(verdict, Verdict) or name in active.read_active(workspace).models:
        return False
    return [check.measure for check in verdict.failures] == ["distinct_scores"]


def candidates(workspace: Workspace, snapshot: Snapshot, training: Training) -> Lineup:
    """The line-up that would be live if this training were activated."""
    promotion = Promotion(training.versions, training.left_out, training.unsuited)
    lineup = promotion.lineup(active.read_active(workspace).models, workspace.settings)
    return {name: version for name, version in lineup.items() if version.suits(snapshot.info)}


def promotion_of(training: Training, scorecard: Scorecard, force: bool) -> Promotion:
    note(training)
    return Promotion(
        training.versions, training.left_out, training.unsuited, scorecard, force, flow_run.id
    )


@step("Record why no model was trained")
def give_up(workspace: Workspace, training: Training) -> None:
    active.activate(workspace, [], training.left_out)
    reasons = " ".join(f"{name}: {reason}" for name, reason in training.left_out.items())
    raise GateError(f"No model was trained. {reasons}")


@step("Return to the earlier models")
def return_to_earlier_models(workspace: Workspace) -> None:
    active.roll_back(workspace)
