"""From a snapshot to a model version."""

import time
from datetime import UTC, datetime

from twinbeat.models import model_class
from twinbeat.snapshot import Snapshot
from twinbeat.storage import building
from twinbeat.training.versions import ModelVersion, new_version_name
from twinbeat.workspace import Workspace


def fit_version(workspace: Workspace, snapshot: Snapshot, name: str) -> ModelVersion:
    settings, data, info = workspace.settings(), snapshot.dataset(), snapshot.info
    model_settings = settings.of_model(name)
    started = time.perf_counter()
    fitted = model_class(name).fit(data, model_settings, settings.seed)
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
        version.write(folder, fitted)
    return version
