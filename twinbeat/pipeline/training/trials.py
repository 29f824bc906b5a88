"""Trials: twins of the models that have not seen the held-out events.

Only trials are judged, and the blend learns only from trials. Every blend is fitted here.
"""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, cast

import numpy as np

from twinbeat.blend.blend import Blend, BlendSettings, FittedBlend
from twinbeat.core.rows import Mask
from twinbeat.core.schema import Section
from twinbeat.data.dataset import Dataset
from twinbeat.evaluation.comparison import REFERENCES
from twinbeat.evaluation.split import Split, choose_split
from twinbeat.models.base import Arrivals, Model, Scorer
from twinbeat.models.fitting import fit_model, place, unmet_need
from twinbeat.pipeline.registry import BLEND, Registry, in_order
from twinbeat.ranking.ensemble import Scorers
from twinbeat.ranking.rules import Rules

if TYPE_CHECKING:
    from twinbeat.blend.learning import LearnedBlend

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trials:
    """At the models' present settings. Each is fitted once."""

    split: Split
    registry: Registry
    _fitted: dict[str, Scorer] = field(default_factory=dict)

    def of(self, names: Iterable[str]) -> Scorers:
        """A model that cannot be fitted on the training part is left out."""
        names = in_order(names)
        trials = {name: self._trial(name) for name in names if name != BLEND}
        members = {name: trial for name, trial in trials.items() if trial}
        return self.with_blend(members) if BLEND in names else Scorers.of(members)

    def fit(self, cls: type[Model], settings: Section, seed: int) -> Scorer:
        fitted = cls.fit(self.split.train, settings, seed)
        return place_trial(cls(settings, self.split.data.kind, fitted), self.split)

    def with_blend(
        self, members: Mapping[str, Scorer], trial: FittedBlend | None = None
    ) -> Scorers:
        fitted = trial or self.learn_blend(members).trial
        blend = Blend(self.registry.settings_of(BLEND), self.split.data.kind, fitted)
        return Scorers.of({BLEND: place_trial(blend, self.split), **members})

    def learn_blend(self, members: Mapping[str, Scorer]) -> LearnedBlend:
        from twinbeat.blend.learning import learn_blend  # A refresh does without SciPy's solvers.

        settings = cast(BlendSettings, self.registry.settings_of(BLEND))
        return learn_blend(self.split, members, settings, self.registry.seed)

    def _trial(self, name: str) -> Scorer | None:
        registry, cls = self.registry, self.registry.model_class(name)
        if name not in self._fitted and not unmet_need(cls, self.split.train):
            self._fitted[name] = self.fit(cls, registry.settings_of(name), registry.seed)
        return self._fitted.get(name)


def place_trial(model: Scorer, split: Split, fresh: Mask | None = None) -> Scorer:
    fresh = np.zeros(len(split.train.events), np.bool_) if fresh is None else fresh
    arrivals = Arrivals(split.refreshed, fresh, split.inventory.eligible)
    return replace(model, placed=model.place(arrivals))


def fit_together(data: Dataset, registry: Registry, names: Iterable[str], lists: Rules) -> Scorers:
    """Those of the models that the data suits, ready to serve. Nothing is stored."""
    names = [name for name in in_order(names) if not unmet_need(registry.class_of(name), data)]
    others = [name for name in names if name != BLEND]
    scorers: dict[str, Scorer] = {}
    if BLEND in names:
        trials = Trials(choose_split(data, lists), registry)
        fitted = trials.learn_blend(trials.of(others)).final
        blend = Blend(registry.settings_of(BLEND), data.kind, fitted)
        scorers[BLEND] = place(blend, data, data.last_serial)
        del trials  # They take as much memory as the models that follow.
    for name in others:
        cls, settings = registry.model_class(name), registry.settings_of(name)
        scorers[name] = fit_model(cls, data, settings, registry.seed)
    return Scorers.of(scorers)


def with_references(own: Mapping[str, Scorer], trials: Trials) -> dict[str, Scorer]:
    models = dict(own)
    for name in (name for name in REFERENCES if name not in own):
        try:
            models |= trials.of([name])
        except Exception as error:  # One model's failure must not end a retrain.
            logger.warning("Cannot fit %s as a reference: %s", name, error)
    return {name: models[name] for name in in_order(models)}
