"""Trials: twins of the models that have not seen the held-out events.

Only trials are judged, and the blend learns only from trials. Every blend is fitted here.
"""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from twinbeat.blend.blend import Blend, BlendSettings, FittedBlend
from twinbeat.blend.learning import LearnedBlend, learn_blend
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

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trials:
    """At the models' present settings. Each is fitted once."""

    split: Split
    registry: Registry
    _fitted: dict[str, Scorer] = field(default_factory=dict)

    def of(self, names: Iterable[str]) -> Scorers:
        """A model that cannot be fitted on the training part is left out."""
        names, registry = in_order(names), self.registry
        members = {}
        for name in names:
            if name != BLEND and not unmet_need(
                cls := registry.model_class(name), self.split.train
            ):
                if name not in self._fitted:
                    self._fitted[name] = self.fit(cls, registry.settings_of(name), registry.seed)
                members[name] = self._fitted[name]
        return self.with_blend(members) if BLEND in names else Scorers.of(members)

    def fit(self, cls: type[Model], settings: Section, seed: int) -> Scorer:
        split = self.split
        return place_trial(
            cls(settings, split.data.kind, cls.fit(split.train, settings, seed)), split
        )

    def with_blend(
        self, members: Mapping[str, Scorer], trial: FittedBlend | None = None
    ) -> Scorers:
        fitted = trial or self.learn_blend(members).trial
        blend = Blend(self.registry.settings_of(BLEND), self.split.data.kind, fitted)
        return Scorers.of({BLEND: place_trial(blend, self.split), **members})

    def learn_blend(self, members: Mapping[str, Scorer]) -> LearnedBlend:
        settings = cast(BlendSettings, self.registry.settings_of(BLEND))
        return learn_blend(self.split, members, settings, self.registry.seed)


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
    for name in REFERENCES:
        try:
            models |= {} if name in own else trials.of([name])
        except Exception as error:  # One model's failure must not end a retrain.
            logger.warning("Cannot fit %s as a reference: %s", name, error)
    return {name: models[name] for name in in_order(models)}
