"""Fitting a model and placing arrivals, in memory."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Mask
from twinbeat.core.schema import Section, validate
from twinbeat.data.dataset import Dataset
from twinbeat.data.event_types import EventTypes
from twinbeat.data.kinds import Kind
from twinbeat.data.popularity import PopularSettings, popularity
from twinbeat.data.visits import visits_of
from twinbeat.evaluation.split import Split
from twinbeat.models.base import Arrivals, Model, Need
from twinbeat.models.registry import BLEND, REGISTRY, model_class
from twinbeat.pipeline.frames import from_frames
from twinbeat.ranking.lookups import Lookups
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.rules import Rules


def fit(
    model: str,
    events: pl.DataFrame,
    items: pl.DataFrame | None = None,
    kind: Kind = "clicks",
    seed: int = 0,
    lists: Mapping[str, Any] | None = None,
    types: Mapping[str, float] | None = None,
    consumed: list[str] | None = None,
    target: list[str] | None = None,
    ordered: bool = False,
    **settings: Any,
) -> Recommender:
    """Fit one model on Polars frames, with no workspace.

    `lists` holds the keys of `[lists]` in `twinbeat.toml`. `types`, `consumed`, `target` and
    `ordered` are as in that file, and `settings` are the model's own.
    """
    if kind not in get_args(Kind):
        raise SettingsError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}.")
    checked = validate(model_class(model).Settings, settings)
    rules = validate(Rules, lists or {}, "lists.")
    meanings = validate(EventTypes, {"types": types or {}, "consumed": consumed, "target": target})
    data, user_ids, item_ids = from_frames(events, items, kind, meanings, ordered)
    if reason := unmet_need(model, data):
        raise SettingsError(f"{model} cannot be fitted: {reason}.")
    scores = popularity(data, PopularSettings())
    lookups = Lookups.of(data, user_ids, item_ids, scores, rules, time.time())
    fitted = fit_model(model, data, checked, seed)
    return Recommender("in-memory", kind, lookups, {**fitted.peers, model: fitted})


def fit_model(name: str, data: Dataset, settings: Section, seed: int) -> Model[Any]:
    """A model that is ready to score. A blend comes with its peers, at their default settings."""
    cls = model_class(name)
    model = cls(settings, data.kind, cls.fit(data, settings, seed))
    if name == BLEND:
        peers = {peer: fit_model(peer, data, own, seed) for peer, own in _default_peers(data)}
        model = model.among(peers)
    return place(model, data, data.last_serial)


def fit_trial(name: str, split: Split, settings: Section, seed: int) -> Model[Any]:
    """A model that has not seen the held-out events, ready to be asked about them."""
    cls = model_class(name)
    return place_trial(cls(settings, split.data.kind, cls.fit(split.train, settings, seed)), split)


def fit_trials(split: Split, seed: int) -> dict[str, Model[Any]]:
    return {name: fit_trial(name, split, own, seed) for name, own in _default_peers(split.train)}


def place(
    model: Model[Any], data: Dataset, last_serial_seen: int, eligible: Mask | None = None
) -> Model[Any]:
    eligible = np.ones(data.n_items, np.bool_) if eligible is None else eligible
    arrivals = Arrivals(data, data.events.serial > last_serial_seen, eligible)
    return replace(model, placed=model.place(arrivals))


def place_trial(model: Model[Any], split: Split, fresh: Mask | None = None) -> Model[Any]:
    fresh = np.zeros(len(split.train.events), np.bool_) if fresh is None else fresh
    return replace(
        model, placed=model.place(Arrivals(split.refreshed, fresh, split.inventory.eligible))
    )


def _default_peers(data: Dataset) -> list[tuple[str, Section]]:
    names = [name for name in REGISTRY if name != BLEND and not unmet_need(name, data)]
    return [(name, model_class(name).Settings()) for name in names]


def unmet_need(name: str, data: Dataset) -> str | None:
    """Why this data is of no use to the model, if it is not."""
    return next(filter(None, (_lack(need, data) for need in sorted(model_class(name).needs))), None)


def _lack(need: Need, data: Dataset) -> str | None:
    events = data.events
    if need == "users" and not np.any(events.user >= 0):
        return "no event has a user"
    if need == "values" and data.kind == "clicks":
        return "clicks have no values"
    if need == "order" and not events.ordered.any():
        return "the events have no time or session, and their source is not `ordered`"
    if need in ("visits", "order") and not visits_of(data, only_ordered=need == "order").height:
        return "no visit has two different items"
    if need == "features" and not data.catalogue.column_types:
        return "there is no catalogue with feature columns"
    return None
