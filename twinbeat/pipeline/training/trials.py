"""Trials: twins of the models that have not seen the held-out events.

Only trials are judged or blended. Each version stores its own with a record of what it saw, so a
nightly retrain can use a monthly model's without fitting it again, and without a leak.
"""

from __future__ import annotations

import gc
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from twinbeat.blend.blend import Blend, BlendSettings
from twinbeat.core.bundles import map_bundle
from twinbeat.core.errors import DamagedError
from twinbeat.core.rows import Arrays, Mask, look_up
from twinbeat.core.schema import validate
from twinbeat.evaluation.split import Split, choose_split
from twinbeat.models.base import Model
from twinbeat.models.registry import BLEND, model_class
from twinbeat.pipeline.fitting import fit_trial, place_trial, unmet_need
from twinbeat.pipeline.settings import Settings
from twinbeat.pipeline.training.active import Lineup
from twinbeat.pipeline.training.versions import ModelVersion
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot

Models = dict[str, Model[Any]]

NEGLIGIBLE_LEAK = 0.01
"""The share of the held-out events that a trial may have seen under other serials."""


@dataclass(frozen=True)
class Trials:
    workspace: Workspace
    snapshot: Snapshot
    settings: Settings
    _ready: dict[tuple[str, str | None], Model[Any]] = field(default_factory=dict)

    @staticmethod
    def of(workspace: Workspace, snapshot: Snapshot) -> Trials:
        """The steps of one run share the split and the trials."""
        return _shared(workspace, snapshot, workspace.settings_file.read_bytes())

    @staticmethod
    def let_go() -> None:
        """Free them before the refresh that follows loads its own."""
        _shared.cache_clear()
        gc.collect()

    @cached_property
    def split(self) -> Split:
        return choose_split(self.snapshot.dataset(), self.settings.lists)

    def models(self, lineup: Lineup, others: Iterable[str] = ()) -> Models:
        """Trials of these versions, and of the `others` at their current settings.

        The blend, if it is among them, blends all the rest with the rankers of its version, each
        answering those whom it did not learn from. A model that cannot be fitted on the training
        part is left out.
        """
        names = [name for name in dict.fromkeys([*lineup, *others]) if name != BLEND]
        fittable = [name for name in names if not unmet_need(name, self.split.train)]
        trials = {name: self._trial(name, lineup.get(name)) for name in fittable}
        if BLEND in (*lineup, *others):
            version = lineup.get(BLEND)
            arrays = self._stored(version, "trial") if version else None
            settings = self._blend_settings
            blend = Blend(settings, self.split.data.kind, arrays or self.learn_blend(trials)[1])
            trials[BLEND] = place_trial(blend.among(dict(trials)), self.split)
        return trials

    def learn_blend(self, trials: Models) -> tuple[Arrays, Arrays]:
        return Blend.learn(self.split, trials, self._blend_settings, self.settings.seed)

    def seen(self) -> Arrays:
        """What a trial fitted now has seen: a bit for each serial."""
        seen = np.zeros(self.split.data.last_serial + 1, np.bool_)
        seen[self.split.train.events.serial] = True
        return {"serials": np.packbits(seen)}

    @property
    def _blend_settings(self) -> BlendSettings:
        return validate(BlendSettings, self.settings.models.get(BLEND, {}))

    def _trial(self, name: str, version: ModelVersion | None) -> Model[Any]:
        key = name, version.version if version else None
        if key not in self._ready:
            self._ready[key] = (
                self._reuse(version) or self._refit(version)
                if version
                else fit_trial(name, self.split, self.settings.of_model(name), self.settings.seed)
            )
        return self._ready[key]

    def _reuse(self, version: ModelVersion) -> Model[Any] | None:
        arrays, record = self._stored(version, "trial"), self._stored(version, "trial-saw")
        if not arrays or not record:
            return None
        seen = np.unpackbits(record["serials"]).astype(np.bool_)
        if self._may_leak(version, seen):
            return None
        fresh = ~look_up(seen, self.split.train.events.serial, False)
        return place_trial(version.build(arrays, {}), self.split, fresh)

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

    def _refit(self, version: ModelVersion) -> Model[Any]:
        """On the events that the version knew, or junk stored since would spoil its trial too."""
        name, split, settings = version.model, self.split, version.build({}, {}).settings
        fresh = split.train.events.serial > version.last_serial
        known = split.train.without(fresh)
        left = np.count_nonzero(split.data.log.serial <= version.last_serial)
        if 2 * left < version.events or not len(known.events) or unmet_need(name, known):
            return fit_trial(name, split, settings, version.seed)  # Too few of them are left.
        fitted = model_class(name).fit(known, settings, version.seed)
        return place_trial(version.build(fitted, {}), split, fresh)

    def _stored(self, version: ModelVersion, bundle: str) -> Arrays | None:
        try:
            return map_bundle(version.folder(self.workspace) / bundle, verify=True)
        except DamagedError:
            return None


@lru_cache(maxsize=1)
def _shared(workspace: Workspace, snapshot: Snapshot, settings_text: bytes) -> Trials:
    return Trials(workspace, snapshot, workspace.settings)
