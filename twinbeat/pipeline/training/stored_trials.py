"""The trials of a workspace's model versions.

Each version stores its own with a record of what it saw, so a nightly retrain can use a monthly
model's without fitting it again, and without a leak.
"""

from functools import cached_property
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.bundles import map_bundle
from twinbeat.core.errors import DamagedError
from twinbeat.core.rows import Mask, look_up
from twinbeat.evaluation.split import Split, choose_split
from twinbeat.models.base import Model, Scorer
from twinbeat.models.fitting import unmet_need
from twinbeat.pipeline.registry import BLEND, in_order
from twinbeat.pipeline.releases.active import Lineup
from twinbeat.pipeline.training.trials import Trials, place_trial
from twinbeat.pipeline.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.ensemble import Scorers
from twinbeat.warehouse.snapshot import Snapshot

NEGLIGIBLE_LEAK = 0.01
"""The share of the held-out events that a trial may have seen under other serials."""


class Seen(NamedTuple):
    serials: NDArray[np.uint8]
    """A bit for each."""


class StoredTrials:
    """A run makes one for its snapshot, so that its steps share the split and the trials."""

    def __init__(self, workspace: Workspace, snapshot: Snapshot) -> None:
        self.workspace, self.snapshot = workspace, snapshot
        self._by_version: dict[tuple[str, str], Scorer] = {}

    def __reduce__(self) -> tuple[type["StoredTrials"], tuple[Workspace, Snapshot]]:
        """It goes to a worker without what it has loaded."""
        return StoredTrials, (self.workspace, self.snapshot)

    @cached_property
    def new(self) -> Trials:
        """Of models that have no version."""
        settings = self.workspace.settings
        return Trials(choose_split(self.snapshot.dataset(), settings.lists), settings.registry)

    @property
    def split(self) -> Split:
        return self.new.split

    def of(self, lineup: Lineup) -> Scorers:
        """A model that cannot be fitted on the training part is left out."""
        members = {
            name: self._trial(lineup[name])
            for name in in_order(lineup)
            if name != BLEND and not unmet_need(lineup[name].scorer_class, self.split.train)
        }
        if BLEND not in lineup:
            return Scorers.of(members)
        stored = self._stored(lineup[BLEND])
        return self.new.with_blend(members, stored.fitted if stored else None)

    def seen(self) -> Seen:
        """What a trial that is fitted now has seen."""
        seen = np.zeros(self.split.data.last_serial + 1, np.bool_)
        seen[self.split.train.events.serial] = True
        return Seen(np.packbits(seen))

    def _trial(self, version: ModelVersion) -> Scorer:
        key = version.model, version.version
        if key not in self._by_version:
            self._by_version[key] = self._reuse(version) or self._refit(version)
        return self._by_version[key]

    def _reuse(self, version: ModelVersion) -> Scorer | None:
        try:
            record = map_bundle(version.folder(self.workspace) / "trial-saw", verify=True)
        except DamagedError:
            return None
        seen = np.unpackbits(record["serials"]).astype(np.bool_)
        if self._may_leak(version, seen) or not (trial := self._stored(version)):
            return None
        return place_trial(trial, self.split, ~look_up(seen, self.split.train.events.serial, False))

    def _may_leak(self, version: ModelVersion, seen: Mask) -> bool:
        """Rows that were read again, as after a change to their source, have new serials."""
        data = self.split.data
        serials, times = (
            column[self.split.held_out] for column in (data.events.serial, data.events.time)
        )
        if look_up(seen, serials, False).any():
            return True
        gone = np.count_nonzero(seen) - np.count_nonzero(look_up(seen, data.log.serial, False))
        newer = times > (np.inf if version.cutoff is None else version.cutoff)
        stored_since = np.count_nonzero((serials > version.last_serial) & ~newer)
        return bool(min(gone, stored_since) > NEGLIGIBLE_LEAK * len(serials))

    def _refit(self, version: ModelVersion) -> Scorer:
        """On the events that the version knew, or junk stored since would spoil its trial too."""
        cls, settings = cast(type[Model], version.scorer_class), version.own_settings
        split = self.split
        fresh = split.train.events.serial > version.last_serial
        known = split.train.without(fresh)
        left = np.count_nonzero(split.data.log.serial <= version.last_serial)
        if 2 * left < version.events or not len(known.events) or unmet_need(cls, known):
            return self.new.fit(cls, settings, version.seed)  # Too few of them are left.
        fitted = cls.fit(known, settings, version.seed)
        return place_trial(cls(settings, version.kind, fitted), split, fresh)

    def _stored(self, version: ModelVersion) -> Scorer | None:
        try:
            return version.build(version.fitted(self.workspace, "trial"))
        except DamagedError:
            return None
