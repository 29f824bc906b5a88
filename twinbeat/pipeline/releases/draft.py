"""Building the next release beside the live one. The caller holds the refresh lock."""

import shutil
from collections.abc import Iterator
from datetime import UTC, datetime
from time import time as wall_clock
from typing import Any

import numpy as np

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.errors import DamagedError, NotFoundError, SettingsError
from twinbeat.core.schema import validate
from twinbeat.core.state import Flat, flatten, restore
from twinbeat.core.storage import finished_folders, link_or_copy, move_folder, write_json
from twinbeat.data.dataset import Dataset
from twinbeat.data.eligibility import Availability
from twinbeat.data.popularity import PopularSettings, popularity
from twinbeat.data.user_logs import UserLogs
from twinbeat.models.fitting import place
from twinbeat.pipeline.releases.active import Lineup, Promotion, editing_active, read_active
from twinbeat.pipeline.releases.live import live_name, live_release, point_to, published
from twinbeat.pipeline.releases.release import Manifest, Release
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.lookups import Lookups
from twinbeat.warehouse.snapshot import Snapshot

RECENT_EVENTS = 10_000
FEW_CATALOGUED = 0.25


def is_up_to_date(workspace: Workspace, snapshot: Snapshot) -> bool:
    live = live_release(workspace)
    if live is None or live.manifest.name != live_name(workspace):
        return False
    return (
        live.manifest.snapshot == snapshot.name
        and live.manifest.models == read_active(workspace).models
        and live.manifest.rules == _rules(workspace.settings)
        and wall_clock() < (live.manifest.next_expiry or np.inf)
    )


def start_draft(
    workspace: Workspace, snapshot: Snapshot, promotion: Promotion | None = None
) -> Release:
    """A draft with its manifest and lookups, and no models yet."""
    settings, data, live = workspace.settings, snapshot.dataset(), live_release(workspace)
    lineup, now = _lineup(workspace, snapshot, promotion), wall_clock()
    scores = popularity(data, validate(PopularSettings, settings.models.get("popular", {})))
    ids = snapshot.user_ids(), snapshot.item_ids()
    lookups = Lookups.of(data, *ids, scores, settings.lists, now)
    manifest = Manifest(
        name=_next_name(workspace),
        drafted_at=datetime.fromtimestamp(now, UTC),
        snapshot=snapshot.name,
        eligible=len(lookups.inventory.fillers),
        next_expiry=lookups.good_until if np.isfinite(lookups.good_until) else None,
        rules=_rules(settings),
        models=lineup,
        column_types=snapshot.info.column_types,
        inbox=snapshot.info.inbox,
        revision=snapshot.info.revision,
        posts=settings.posts()._replace(types=snapshot.info.types),
        warnings=list(_warnings(data, lookups)),
        **snapshot.info.model_dump(include={"kind", "last_serial", "events", "users", "items"}),
    )
    draft = _empty_draft(workspace)
    flat = flatten(lookups) | flatten(UserLogs.of(data, snapshot.marks()), "logs")
    write_bundle(draft.lookups, flat, live.lookups if live else None)
    write_json(draft.folder / "manifest.json", manifest.model_dump(mode="json"))
    return draft


def place_arrivals(
    workspace: Workspace, snapshot: Snapshot, draft: Release, name: str
) -> dict[str, Any]:
    """Add one model to the draft, going on from its placement in the live release if it has one."""
    version, live = draft.manifest.models[name], live_release(workspace)
    if live and live.manifest.models.get(name) == version:
        model = version.build(_fitted(workspace, version, live), live.read_placed(name))
        last_serial_seen = live.manifest.last_serial
    else:
        model, last_serial_seen = version.load(workspace), version.last_serial
    # An item that is not yet published must be in the index when its time comes.
    closing = restore(Availability, map_bundle(draft.lookups), "availability").closing
    eligible = closing > draft.manifest.drafted_at.timestamp()
    model = place(model, snapshot.dataset(), last_serial_seen, eligible)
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


def _fitted(workspace: Workspace, version: ModelVersion, live: Release) -> Flat:
    """The release's copy and the version's stand in for each other."""
    try:
        return live.read_fitted(version.model, verify=True)
    except DamagedError:
        return version.fitted(workspace)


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


def _warnings(data: Dataset, lookups: Lookups) -> Iterator[str]:
    if strays := data.stray_values:
        scale = data.standards.scale
        yield (
            f"{strays:,} of the values lie far outside the others, {scale.lowest:g} to "
            f"{scale.highest:g}, and count as the nearer end. `min_value` and `max_value` "
            "would set them aside."
        )
    availability, newest = lookups.availability, data.events.item[-RECENT_EVENTS:]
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
