"""`twinbeat.fit` and `twinbeat.evaluate`: from frames, with no workspace."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, get_args

from twinbeat.core.errors import SettingsError
from twinbeat.core.schema import validate
from twinbeat.data.eligibility import Sightings
from twinbeat.data.event_types import EventTypes
from twinbeat.data.kinds import Kind
from twinbeat.data.popularity import PopularSettings, popularity
from twinbeat.data.stored_histories import StoredHistories
from twinbeat.evaluation.comparison import compare
from twinbeat.evaluation.results import Evaluation
from twinbeat.evaluation.split import choose_split
from twinbeat.models.fitting import unmet_need
from twinbeat.pipeline.frames import Frame, Frames, from_frames
from twinbeat.pipeline.registry import BLEND, PATHS, Choice, Registry
from twinbeat.pipeline.training.trials import Trials, fit_together, with_references
from twinbeat.ranking.lookups import ItemChanges, Lookups
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.rules import Rules, first_taken

Tables = Mapping[str, Mapping[str, Any]]


def fit(
    model: Choice | Sequence[Choice],
    events: Frame,
    items: Frame | None = None,
    kind: Kind = "clicks",
    seed: int = 0,
    lists: Mapping[str, Any] | None = None,
    types: Mapping[str, float] | None = None,
    consumed: list[str] | None = None,
    target: list[str] | None = None,
    ordered: bool = False,
    models: Tables | None = None,
    **settings: Any,
) -> Recommender:
    """Fit a model, or a list of them as in `use`, on Polars or pandas frames.

    The blend alone brings all the built-in models with it. `lists`, `types`, `consumed`, `target`,
    `ordered` and `models` are as in `twinbeat.toml`, and `settings` are a single model's own.
    """
    meanings = {"types": types or {}, "consumed": consumed, "target": target}
    given = _read(model, events, items, kind, seed, lists, meanings, ordered, models, settings)
    (data, user_ids, item_ids), registry = given.frames, given.registry
    scores = popularity(data, validate(PopularSettings, registry.tables.get("popular", {})))
    listed = ItemChanges(item_ids, data.catalogue, [Sightings(data.log.item, data.log.time)])
    lookups = Lookups.of(user_ids, listed, StoredHistories.of(data), given.rules, time.time())
    new = given.rules.new_arrivals(first_taken(data), data.standards.clock)
    scorers = fit_together(data, registry, registry.use, given.rules)
    return Recommender("in-memory", kind, lookups.ranked(scores, new), scorers, tuple(PATHS))


def evaluate(
    model: Choice | Sequence[Choice],
    events: Frame,
    items: Frame | None = None,
    kind: Kind = "clicks",
    seed: int = 0,
    lists: Mapping[str, Any] | None = None,
    types: Mapping[str, float] | None = None,
    consumed: list[str] | None = None,
    target: list[str] | None = None,
    ordered: bool = False,
    models: Tables | None = None,
    **settings: Any,
) -> Evaluation:
    """Measure what `fit` would give on held-out events, as `twinbeat evaluate` does."""
    meanings = {"types": types or {}, "consumed": consumed, "target": target}
    given = _read(model, events, items, kind, seed, lists, meanings, ordered, models, settings)
    trials = Trials(choose_split(given.frames.data, given.rules), given.registry)
    own = trials.of(given.registry.use)
    return compare(trials.split, with_references(own, trials), own, given.types)


class _Given(NamedTuple):
    registry: Registry
    rules: Rules
    types: EventTypes
    frames: Frames


def _read(
    model: Choice | Sequence[Choice],
    events: Frame,
    items: Frame | None,
    kind: Kind,
    seed: int,
    lists: Mapping[str, Any] | None,
    meanings: Mapping[str, Any],
    ordered: bool,
    tables: Tables | None,
    settings: Mapping[str, Any],
) -> _Given:
    """A model that is named must suit the data. One that only the blend brings need not."""
    if kind not in get_args(Kind):
        raise SettingsError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}.")
    choices = [model] if isinstance(model, str) or not isinstance(model, Sequence) else [*model]
    if not choices:
        raise SettingsError("Name at least one model.")
    named, tables = Registry.of(choices, {}, seed), dict(tables or {})
    if settings:
        name, *others = named.use
        if others:
            raise SettingsError('With several models, give settings as `models={"ease": {...}}`.')
        tables[name] = {**tables.get(name, {}), **settings}
        validate(named.class_of(name).Settings, tables[name])
    registry = Registry.of(PATHS if named.use == [BLEND] else choices, tables, seed)
    rules, types = validate(Rules, lists or {}, "lists."), validate(EventTypes, meanings)
    frames = from_frames(events, items, kind, types, ordered)
    for name in named.use:
        if reason := unmet_need(named.class_of(name), frames.data):
            raise SettingsError(f"{name} cannot be fitted: {reason}.")
    return _Given(registry, rules, types, frames)
