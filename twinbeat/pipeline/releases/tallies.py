"""What a release keeps only so that the next refresh can go on from it."""

from typing import Any, NamedTuple

from twinbeat.core.bundles import map_bundle
from twinbeat.core.rows import Doubles, Positions
from twinbeat.core.state import restore
from twinbeat.data.popularity import Popularity
from twinbeat.data.traffic import Traffic
from twinbeat.pipeline.releases.active import Lineup
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.settings import Settings
from twinbeat.warehouse.snapshot import Snapshot


class Tallies(NamedTuple):
    snapshot: dict[str, Any]
    """Its `SnapshotInfo`."""
    traffic: Traffic
    stray_values: int
    popularity: Popularity
    takers: Positions
    """Of each item, in the window."""
    first_taken: Doubles
    versions: Positions


def read_tallies(release: Release) -> Tallies:
    return restore(Tallies, map_bundle(release.tallies))


def traffic_since_fit(settings: Settings, lineup: Lineup, snapshot: Snapshot) -> Traffic:
    """Of the models of the most frequent retrain, since only those would be refitted early."""
    frequent, info = (
        next(iter(settings.cadence.retrains(settings.registry).values())),
        snapshot.info,
    )
    fits = [(fit.last_serial, fit.users) for name, fit in lineup.items() if name in frequent]
    serial, users = min(fits, default=(info.last_serial, info.users))
    return Traffic.of(snapshot.dataset(), serial, 0 if info.window.is_everything else users)
