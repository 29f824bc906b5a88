"""From a snapshot to a model version."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from twinbeat.core.errors import DamagedError
from twinbeat.core.storage import building
from twinbeat.models.base import Model
from twinbeat.models.fitting import unmet_need
from twinbeat.pipeline.registry import BLEND
from twinbeat.pipeline.releases.active import Lineup, read_active
from twinbeat.pipeline.training.stored_trials import StoredTrials
from twinbeat.pipeline.versions import ModelVersion, new_version_name
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot


def fit_version(trials: StoredTrials, name: str, peers: Lineup) -> ModelVersion:
    """`peers` are the versions that it will be served with. Only the blend looks at them."""
    workspace, snapshot, info = trials.workspace, trials.snapshot, trials.snapshot.info
    registry = workspace.settings.registry
    settings, started = registry.settings_of(name), time.perf_counter()
    states: dict[str, Any]
    if name == BLEND:
        learned = trials.new.learn_blend(trials.of(peers))
        states = {"fitted": learned.final, "trial": learned.trial}
    else:
        cls, train = registry.model_class(name), trials.split.train
        fitted = cls.fit(snapshot.dataset(), settings, registry.seed)
        states = {"fitted": _aligned(workspace, snapshot, cls, fitted)}
        if not unmet_need(cls, train):
            states |= {"trial": cls.fit(train, settings, registry.seed), "trial-saw": trials.seen()}
    version = ModelVersion(
        model=name,
        path=registry.paths.get(name),
        version=new_version_name(),
        fitted_at=datetime.now(UTC),
        seconds=round(time.perf_counter() - started, 2),
        settings=settings.model_dump(mode="json"),
        seed=registry.seed,
        cutoff=info.newest_time,
        **info.model_dump(
            include={"kind", "warehouse", "revision", "last_serial", "events", "users", "items"}
        ),
    )
    with building(version.folder(workspace)) as folder:
        version.write(folder, states)
    return version


def _aligned(workspace: Workspace, snapshot: Snapshot, cls: type[Model], fitted: Any) -> Any:
    """Numbered like the active version. A retrain is how damage is mended, so that is no bar."""
    with suppress(DamagedError):
        previous = read_active(workspace).models.get(cls.name)
        if previous and previous.suits(snapshot.info):
            return cls.aligned(fitted, previous.load(workspace).fitted)
    return fitted
