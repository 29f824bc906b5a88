"""Building the next release beside the live one. The caller holds the refresh lock."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from time import time as wall_clock
from typing import Any

import numpy as np

from twinbeat.core.bundles import is_whole, write_bundle
from twinbeat.core.errors import DamagedError, NotFoundError, SettingsError
from twinbeat.core.state import flatten
from twinbeat.core.storage import finished_folders, link_or_copy, move_folder, write_json
from twinbeat.data.arrivals import Increment
from twinbeat.models.fitting import place
from twinbeat.pipeline.problems import standing_problems
from twinbeat.pipeline.releases.active import Lineup, Promotion, editing_active, read_active
from twinbeat.pipeline.releases.contents import extended, folded
from twinbeat.pipeline.releases.live import live_name, live_release, point_to, published
from twinbeat.pipeline.releases.release import Manifest, Release
from twinbeat.pipeline.releases.tallies import Tallies, read_tallies
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.lookups import Lookups
from twinbeat.warehouse.snapshot import Snapshot, SnapshotInfo

RECENT_EVENTS = 10_000
FEW_CATALOGUED = 0.25
CHANGED_LOGS_SHARE, MOST_CHANGED_LOGS = 0.5, 10_000_000
"""A refresh passes over the events of all changed visitors, so past either it folds."""
_OF_THE_SNAPSHOT = {
    "kind",
    "column_types",
    "inbox",
    "revision",
    "last_serial",
    "events",
    "users",
    "items",
}


def is_up_to_date(workspace: Workspace, snapshot: Snapshot) -> bool:
    live = live_release(workspace)
    return bool(
        live
        and _is_as_set(workspace, live)
        and live.manifest.snapshot == snapshot.name
        and wall_clock() < (live.manifest.next_expiry or np.inf)
    )


def _is_as_set(workspace: Workspace, release: Release) -> bool:
    return (
        release.manifest.name == live_name(workspace)
        and release.manifest.models == read_active(workspace).models
        and release.manifest.rules == _rules(workspace.settings)
    )


@dataclass(frozen=True)
class Draft(Release):
    increment: Increment | None = field(default=None, compare=False, repr=False)
    """None if it is a new base."""


def extensible(workspace: Workspace) -> SnapshotInfo | None:
    """That of the live release, if a refresh can lay changes over it.

    After a failed refresh the next one folds, in case the changes were at fault.
    """
    live = live_release(workspace)
    if not (live and _is_as_set(workspace, live) and is_whole(live.tallies)):
        return None
    failed = any(
        problem.key == ("run", "refresh") or (problem.gate == "release" and not problem.models)
        for problem in standing_problems(workspace)
    )
    base, *changes = map(len, live.read_lookups().histories.layers)
    outgrown = sum(changes) > min(CHANGED_LOGS_SHARE * base, MOST_CHANGED_LOGS)
    if failed or outgrown or live.needs_all_data.exists():
        return None
    return SnapshotInfo.model_validate(read_tallies(live).snapshot)


def start_draft(
    workspace: Workspace, snapshot: Snapshot, promotion: Promotion | None = None
) -> Draft:
    """A draft with its manifest and lookups, and no models yet."""
    settings, info, now = workspace.settings, snapshot.info, wall_clock()
    live, folder = live_release(workspace), _empty_draft(workspace).folder
    if info.after:
        if not live or live.manifest.snapshot != info.after:
            raise DamagedError(
                "The live release was damaged just now. Run `twinbeat refresh` again."
            )
        lineup, shared = live.manifest.models, live.lookups
        lookups, tallies, increment = extended(live, snapshot, settings, now)
    else:
        lineup, shared = _lineup(workspace, snapshot, promotion), folder / "logs"
        lookups, tallies, increment = folded(snapshot, settings, lineup, now, shared)
    manifest = Manifest(
        name=_next_name(workspace),
        drafted_at=datetime.fromtimestamp(now, UTC),
        snapshot=snapshot.name,
        eligible=len(lookups.inventory.fillers),
        next_expiry=lookups.good_until if np.isfinite(lookups.good_until) else None,
        rules=_rules(settings),
        models=lineup,
        posts=settings.posts()._replace(types=info.types),
        warnings=list(_warnings(tallies, lookups)),
        **info.model_dump(include=_OF_THE_SNAPSHOT),
    )
    draft = Draft(folder, increment)
    write_bundle(draft.lookups, flatten(lookups), shared)
    write_bundle(draft.tallies, flatten(tallies), live.tallies if live else None)
    write_json(draft.folder / "manifest.json", manifest.model_dump(mode="json"))
    shutil.rmtree(folder / "logs", ignore_errors=True)
    return draft


def place_arrivals(
    workspace: Workspace, snapshot: Snapshot, draft: Draft, name: str
) -> dict[str, Any]:
    """Add one model to the draft, going on from its placement in the live release if it has one."""
    version, live, info = draft.manifest.models[name], live_release(workspace), snapshot.info
    seen: Manifest | ModelVersion
    if live and live.manifest.models.get(name) == version:
        fitted = live.fitted_or_original(version, verify=not draft.increment)
        model, seen = version.build(fitted, live.read_placed(name)), live.manifest
    else:
        model, seen = version.load(workspace), version
    if draft.increment:
        model = replace(model, placed=model.update(draft.increment))
    else:
        # An item that is not yet published must be in the index when its time comes.
        eligible = draft.read_lookups().availability.closing > draft.manifest.drafted_at.timestamp()
        none_removed = info.events - seen.events == info.last_serial - seen.last_serial
        only_aged = none_removed and not info.window.is_everything
        model = place(model, snapshot.dataset(), seen.last_serial, eligible, only_aged)
    if not model.can_update:
        draft.needs_all_data.touch()
    write_bundle(draft.fitted(name), flatten(model.fitted), live.fitted(name) if live else None)
    write_bundle(draft.placed(name), flatten(model.placed), live.placed(name) if live else None)
    return model.summary()


def publish(workspace: Workspace, draft: Release, promotion: Promotion | None = None) -> bool:
    """Make the draft live, unless other models became active while it was being built.

    The record of active models changes last, so a run that is killed before promotes nothing.
    """
    with editing_active(workspace) as active:
        if _would_be_active(workspace, promotion) != draft.manifest.models:
            return False
        _make_live(workspace, draft)
        if promotion:
            promotion.apply(active, workspace.settings)
    return True


def undo_promotion(workspace: Workspace, run: str) -> bool:
    """If this run's models are the live ones, publish again the last release from before them."""
    if read_active(workspace).promoted_by != run:
        return False  # As is usual, and a cancellation must not wait for another run's locks.
    with workspace.lock("refresh"), editing_active(workspace) as active:
        if active.promoted_by != run or not active.earlier:
            return False
        active.models, active.promoted_by = active.earlier.pop(), None
        whole = filter(Release.is_whole, published(workspace))
        if before := next((old for old in whole if old.manifest.models == active.models), None):
            draft = _empty_draft(workspace)
            shutil.copytree(before.folder, draft.folder, copy_function=link_or_copy)
            manifest = before.manifest.model_copy(update={"name": _next_name(workspace)})
            write_json(draft.folder / "manifest.json", manifest.model_dump(mode="json"))
            _make_live(workspace, draft)
    return True


def _empty_draft(workspace: Workspace) -> Release:
    draft = Release(workspace.releases / ".draft")
    shutil.rmtree(draft.folder, ignore_errors=True)
    return draft


def _make_live(workspace: Workspace, draft: Release) -> None:
    name = draft.manifest.name
    for folder in finished_folders(workspace.releases):
        if folder.name > (live_name(workspace) or ""):  # Its publisher was killed.
            shutil.rmtree(folder)
    move_folder(draft.folder, workspace.releases / name)
    point_to(workspace, name)


def _lineup(workspace: Workspace, snapshot: Snapshot, promotion: Promotion | None) -> Lineup:
    lineup = _would_be_active(workspace, promotion)
    if not lineup:
        raise NotFoundError("No model has been trained yet. Run `twinbeat retrain`.")
    for version in lineup.values():
        if not version.suits(snapshot.info):
            raise SettingsError(
                f"{version.model} was fitted on another warehouse, or another kind than "
                f"{snapshot.info.kind!r}. Run `twinbeat retrain`."
            )
    return lineup


def _would_be_active(workspace: Workspace, promotion: Promotion | None) -> Lineup:
    active = read_active(workspace)
    return (promotion.apply(active, workspace.settings) if promotion else active).models


def _warnings(tallies: Tallies, lookups: Lookups) -> Iterator[str]:
    if strays := tallies.stray_values:
        scale = lookups.histories.standards.scale
        yield (
            f"{strays:,} of the values lie far outside the others, {scale.lowest:g} to "
            f"{scale.highest:g}, and count as the nearer end. `min_value` and `max_value` "
            "would set them aside."
        )
    availability, newest = lookups.availability, tallies.traffic.newest[-RECENT_EVENTS:]
    if not availability.uncatalogued and len(newest):
        share = float(availability.described[newest].mean())
        if share < FEW_CATALOGUED:
            yield (
                f"Only {share:.0%} of the newest events are on items of the catalogue, and no "
                "others are listed. Check that both write ids alike, or set `lists.uncatalogued`."
            )


def _rules(settings: Settings) -> dict[str, Any]:
    return settings.lists.model_dump(mode="json") | {"popular": settings.models.get("popular", {})}


def _next_name(workspace: Workspace) -> str:
    return f"{int(live_name(workspace) or 0) + 1:08d}"
