"""From a snapshot to a model version."""

import time
from contextlib import suppress
from datetime import UTC, datetime

from twinbeat.core.errors import DamagedError
from twinbeat.core.rows import Arrays
from twinbeat.core.storage import building
from twinbeat.models.registry import BLEND, model_class
from twinbeat.pipeline.fitting import unmet_need
from twinbeat.pipeline.training.active import Lineup, read_active
from twinbeat.pipeline.training.trials import Trials
from twinbeat.pipeline.training.versions import ModelVersion, new_version_name
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot


def fit_version(workspace: Workspace, snapshot: Snapshot, name: str, peers: Lineup) -> ModelVersion:
    """`peers` are the versions that it will be served with. Only the blend looks at them."""
    trials, info = Trials.of(workspace, snapshot), snapshot.info
    settings, model_settings = trials.settings, trials.settings.of_model(name)
    started = time.perf_counter()
    if name == BLEND:
        fitted, trial = trials.learn_blend(trials.models(peers))
        bundles = {"fitted": fitted, "trial": trial}
    else:
        fit, train = model_class(name).fit, trials.split.train
        fitted = fit(trials.snapshot.dataset(), model_settings, settings.seed)
        bundles = {"fitted": _aligned(workspace, snapshot, name, fitted)}
        if not unmet_need(name, train):
            trial = fit(train, model_settings, settings.seed)
            bundles |= {"trial": trial, "trial-saw": trials.seen()}
    version = ModelVersion(
        model=name,
        version=new_version_name(),
        fitted_at=datetime.now(UTC),
        seconds=round(time.perf_counter() - started, 2),
        settings=model_settings.model_dump(mode="json"),
        seed=settings.seed,
        cutoff=info.newest_time,
        **info.model_dump(
            include={"kind", "warehouse", "revision", "last_serial", "events", "users", "items"}
        ),
    )
    with building(version.folder(workspace)) as folder:
        version.write(folder, bundles)
    return version


def _aligned(workspace: Workspace, snapshot: Snapshot, name: str, fitted: Arrays) -> Arrays:
    """Numbered like the active version. A retrain is how damage is mended, so that is no bar."""
    with suppress(DamagedError):
        previous = read_active(workspace).models.get(name)
        if previous and previous.suits(snapshot.info):
            return model_class(name).aligned(fitted, previous.fitted(workspace))
    return fitted
