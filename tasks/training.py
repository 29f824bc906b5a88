"""Fitting, judging and activating model versions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twinbeat.errors import GateError
from twinbeat.fitting import place, unmet_need
from twinbeat.gates import judge
from twinbeat.snapshot import Snapshot
from twinbeat.summaries import Trained, Training
from twinbeat.tasks.step import step
from twinbeat.training import active
from twinbeat.training.checks import measure_model
from twinbeat.training.fit import fit_version
from twinbeat.training.versions import ModelVersion
from twinbeat.workspace import Workspace


@step("Fit {name}")
def fit_model(workspace: Workspace, snapshot: Snapshot, name: str) -> Path:
    return fit_version(workspace, snapshot, name).folder(workspace)


@step("Model gate for {folder.parent.name}")
def check_model(workspace: Workspace, snapshot: Snapshot, folder: Path) -> Trained:
    version, data = ModelVersion.read(folder), snapshot.dataset()
    model = place(version.build(version.fitted(workspace), {}), data, version.last_serial)
    verdict = judge(workspace, "model", version.model, measure_model(model, data, version.seed))
    return Trained(version=version, summary=model.summary(), verdict=verdict.enforce())


def train_models(workspace: Workspace, snapshot: Snapshot, names: list[str]) -> Training:
    """A model that lacks what it needs, or fails its gate, is left out and the others go on."""
    training = Training()
    for name in names:
        if reason := unmet_need(name, snapshot.dataset()):
            training.left_out[name] = f"It cannot be fitted: {reason}."
            continue
        folder = fit_model(workspace, snapshot, name)
        try:
            training.versions.append(check_model(workspace, snapshot, folder).version)
        except GateError as refusal:
            training.left_out[name] = str(refusal)
    return training


@step("Activate the new models")
def activate_models(workspace: Workspace, training: Training) -> Training:
    active.activate(workspace, training.versions, training.left_out)
    if not training.versions:
        reasons = " ".join(f"{name}: {reason}" for name, reason in training.left_out.items())
        raise GateError(f"No model was trained. {reasons}")
    return training


@contextmanager
def on_probation(workspace: Workspace, training: Training) -> Iterator[None]:
    """If new models cannot make a release, the old ones return, so that refreshes go on."""
    try:
        yield
    except GateError as refusal:
        active.withdraw(workspace, training.versions, str(refusal))
        raise


@step("Return to the earlier models")
def return_to_earlier_models(workspace: Workspace) -> None:
    active.roll_back(workspace)
