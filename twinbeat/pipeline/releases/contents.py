"""A release's lookups and tallies: a base from a whole snapshot, or changes from an increment."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from twinbeat.core.ids import text_of
from twinbeat.core.rows import Mask, Positions, grown
from twinbeat.core.schema import validate
from twinbeat.data.arrivals import Increment
from twinbeat.data.dataset import Dataset
from twinbeat.data.logs import CELL, STANDING, Logs
from twinbeat.data.popularity import Popularity, PopularSettings
from twinbeat.data.stored_histories import StoredHistories
from twinbeat.pipeline.releases.active import Lineup
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.releases.tallies import Tallies, read_tallies, traffic_since_fit
from twinbeat.pipeline.settings import Settings
from twinbeat.ranking.lookups import ItemChanges, Lookups
from twinbeat.ranking.rules import earliest
from twinbeat.warehouse.partitions import read_partition, write_logs
from twinbeat.warehouse.snapshot import Snapshot

GROWTH = 1.25
"""An item is placed again when its takers have grown by this factor, so each is read seldom."""
FEW_TAKERS = 4
"""With no more, it is also placed again when one of them takes something else."""


class Contents(NamedTuple):
    lookups: Lookups
    tallies: Tallies
    increment: Increment | None = None


def folded(
    snapshot: Snapshot, settings: Settings, lineup: Lineup, now: float, logs_folder: Path
) -> Contents:
    """Its users' logs are mapped from `logs_folder`, where they are written."""
    info, data, catalogue = snapshot.info, snapshot.dataset(), snapshot.catalogue()
    standards = data.standards
    if not info.window.is_everything:
        standards = standards._replace(clock=standards.clock.reaching_back())
    logs = write_logs(snapshot.partitions(), info.kind, standards, logs_folder)
    items = ItemChanges(snapshot.item_ids(), catalogue, logs.sightings())
    histories = StoredHistories(info.kind, standards, [logs])
    tallies = Tallies(
        snapshot=info.model_dump(mode="json"),
        traffic=traffic_since_fit(settings, lineup, snapshot),
        stray_values=data.stray_values,
        popularity=Popularity.of(data, _popular(settings)),
        takers=_takers(data),
        first_taken=earliest(np.full(info.items, np.inf), logs.sightings(STANDING)),
        versions=catalogue.version_counts(info.items).astype(np.int32),
    )
    lookups = Lookups.of(snapshot.user_ids(), items, histories, settings.lists, now)
    return Contents(_ranked(lookups, tallies, settings), tallies)


def extended(live: Release, snapshot: Snapshot, settings: Settings, now: float) -> Contents:
    info, fresh, catalogue = snapshot.info, snapshot.dataset().log, snapshot.catalogue()
    lookups, earlier = live.read_lookups(), read_tallies(live)
    standards = lookups.histories.standards.extended(fresh)
    days = standards.clock.ages[0] - lookups.histories.standards.clock.ages[0]
    histories = replace(lookups.histories, standards=standards)
    joined = histories.joined(Logs.newest_of(list(map(read_partition, snapshot.partitions()))))
    histories = histories.with_logs(joined)

    items = ItemChanges(snapshot.item_ids(), catalogue, joined.sightings())
    lookups = replace(
        lookups, users=lookups.users.extended(snapshot.user_ids()), histories=histories
    )
    lookups = lookups.with_items(items, set(map(text_of, settings.lists.block)), now)

    def seen_by_models(logs: Logs) -> tuple[Dataset, Dataset]:
        data = logs.dataset(info.kind, info.items, catalogue, standards, info.window)
        return data, replace(data, log=data.log[data.log.serial == 0])

    data, before = seen_by_models(joined)
    had = grown(earlier.takers, info.items, 0)
    takers, changed = had + _takers(data) - _takers(before), histories.changed()
    due = _due(data, had, takers, changed)
    others = changed.take(np.unique(changed.owners[due[changed.column("item")]]))
    others = replace(others, columns=others.columns | {"fresh": np.zeros(1, np.bool_)})
    data, before = seen_by_models(Logs.newest_of([others, joined]))
    users = changed.take(np.flatnonzero(changed.visitors >= 0)).histories(standards)
    arrivals = data, data.events.serial > 0, lookups.availability.closing > now
    increment = Increment(*arrivals, before, float(days), due, takers, users)

    tallies = Tallies(
        snapshot=info.model_dump(mode="json"),
        traffic=earlier.traffic.extended(fresh[fresh.weight > 0]),
        stray_values=earlier.stray_values + data.stray_values - before.stray_values,
        popularity=earlier.popularity.updated(increment, _popular(settings)),
        takers=takers,
        first_taken=earliest(
            grown(earlier.first_taken, info.items, np.inf), joined.sightings(STANDING)
        ),
        versions=grown(earlier.versions, info.items, 0)
        + catalogue.version_counts(info.items).astype(np.int32),
    )
    return Contents(_ranked(lookups, tallies, settings), tallies, increment)


def _due(data: Dataset, had: Positions, takers: Positions, changed: Logs) -> Mask:
    """Only an item most of whose takers have changed since the base, as the others are not read."""
    items = np.unique(data.events.item)
    steps = (np.floor(np.log(own[items].clip(0.5)) / np.log(GROWTH)) for own in (had, takers))
    cells = changed.column("item")[changed.column("role") == CELL]
    at_hand, due = np.bincount(cells, minlength=len(takers))[items], np.zeros(len(takers), np.bool_)
    due[items] = (np.less(*steps) | (takers[items] <= FEW_TAKERS)) & (2 * at_hand >= takers[items])
    return due


def _takers(data: Dataset) -> Positions:
    counts = np.zeros(data.n_items, np.int32)
    for histories in (data.histories, data.anonymous_visits):
        np.add.at(counts, histories.cells.columns, np.int32(1))
    return counts


def _ranked(lookups: Lookups, tallies: Tallies, settings: Settings) -> Lookups:
    new = settings.lists.new_arrivals(tallies.first_taken, lookups.histories.standards.clock)
    return lookups.ranked(tallies.popularity.scores, new)


def _popular(settings: Settings) -> PopularSettings:
    return validate(PopularSettings, settings.models.get("popular", {}))
