"""The pointer to the live release, and answering from whichever release it names."""

import logging
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from twinbeat.core.errors import DamagedError, NotFoundError
from twinbeat.core.ids import Id
from twinbeat.core.storage import finished_folders, read_expendable, replacing, write_json
from twinbeat.pipeline.releases.release import Manifest, Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.answers import ListAnswer, ValueAnswer
from twinbeat.ranking.recommender import Recommender

logger = logging.getLogger(__name__)


def live_name(workspace: Workspace) -> str | None:
    try:
        return (workspace.releases / "LIVE").read_text()
    except FileNotFoundError:
        return None


def point_to(workspace: Workspace, name: str) -> None:
    with replacing(workspace.releases / "LIVE") as scratch:
        scratch.write_text(name)


def confirm_live(workspace: Workspace) -> None:
    """Record that a refresh found the live release still up to date."""
    write_json(workspace.releases / "confirmed.json", datetime.now(UTC).isoformat())


class Freshness(NamedTuple):
    refreshed_at: datetime
    """When a refresh last published the release, or found nothing to add to it."""
    stale: bool


def last_refreshed(workspace: Workspace, manifest: Manifest) -> datetime:
    confirmed = read_expendable(workspace.releases / "confirmed.json", None)
    if manifest.name != live_name(workspace) or not confirmed:
        return manifest.drafted_at
    return max(manifest.drafted_at, datetime.fromisoformat(confirmed))


def freshness(workspace: Workspace, manifest: Manifest) -> Freshness:
    moment = last_refreshed(workspace, manifest)
    return Freshness(moment, datetime.now(UTC) - moment > workspace.settings.cadence.stale_after)


def published(workspace: Workspace) -> list[Release]:
    """The live release and those before it, newest first."""
    live = live_name(workspace) or ""
    folders = reversed(finished_folders(workspace.releases))
    return [Release(folder) for folder in folders if folder.name <= live]


def live_release(workspace: Workspace) -> Release | None:
    """The newest release that is whole."""
    return next((release for release in published(workspace) if release.is_whole()), None)


def open_live(workspace: Workspace) -> Recommender:
    name = live_name(workspace)
    if name is None:
        raise NotFoundError(
            f"{workspace.root} has no release yet. Make one with `twinbeat run`, "
            "or name the workspace with -w."
        )
    for release in published(workspace):
        try:
            return release.open()
        except (FileNotFoundError, DamagedError) as error:
            logger.warning("Passing over release %s: %s", release.folder.name, error)
    raise DamagedError(f"No release in {workspace.root} is whole. Run `twinbeat refresh`.")


class LiveRecommender:
    """Follows the live release. Each answer comes from one release, which it names."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._opened = live_name(workspace), open_live(workspace)

    def current(self) -> Recommender:
        """The release that is live now, which goes on answering whatever is published later."""
        name, (opened, recommender) = live_name(self.workspace), self._opened
        recommender = recommender.at(time.time()) if name == opened else open_live(self.workspace)
        self._opened = name, recommender
        return recommender

    def similar(
        self, item: Id, k: int = 10, model: str | None = None, **options: Any
    ) -> ListAnswer:
        return self.current().similar(item, k, model, **options)

    def recommend(
        self, user: Id | None = None, k: int = 10, model: str | None = None, **options: Any
    ) -> ListAnswer:
        return self.current().recommend(user, k, model, **options)

    def predict(
        self, user: Id, item: Id, model: str | None = None, explain: bool = False
    ) -> ValueAnswer:
        return self.current().predict(user, item, model, explain)

    def describe(self, item: Id) -> dict[str, Any]:
        return self.current().describe(item)


def open_workspace(folder: Path | str = ".") -> LiveRecommender:
    """Answer from the live release of the workspace in `folder`."""
    return LiveRecommender(Workspace.at(folder))
