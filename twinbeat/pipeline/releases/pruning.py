"""Deleting what is no longer needed, and what killed runs left behind."""

from twinbeat.core.storage import discard, discard_unfinished, finished_folders, unless_pinned
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.releases.live import published
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.inbox.segments import Segments


def prune(workspace: Workspace, live_snapshot: str, releases_kept: int) -> None:
    """The caller holds the refresh lock."""
    for release in published(workspace)[releases_kept:]:
        discard(release.folder)
    # A server may fall back on any whole release, and lays over it what that one lacks.
    reached = (release.manifest.inbox for release in published(workspace) if release.is_whole())
    Segments(workspace.inbox).delete_through(min(reached, default=0))
    # A run pins this folder while it takes a snapshot, and then the snapshot itself.
    unless_pinned(workspace.snapshots, lambda: _prune_snapshots(workspace, live_snapshot))
    # A retrain pins this folder, because its new versions are not on record yet.
    unless_pinned(workspace.models, lambda: _prune_versions(workspace))
    discard_unfinished(workspace.releases, workspace.snapshots, *finished_folders(workspace.models))


def _prune_snapshots(workspace: Workspace, kept: str) -> None:
    for folder in finished_folders(workspace.snapshots):
        if folder.name != kept:
            discard(folder)


def _prune_versions(workspace: Workspace) -> None:
    active = read_active(workspace)
    lineups = (active.models, *active.earlier)
    needed = {version.folder(workspace) for lineup in lineups for version in lineup.values()}
    for model in finished_folders(workspace.models):
        for folder in set(finished_folders(model)) - needed:
            discard(folder)
