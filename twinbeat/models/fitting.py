"""Fitting a model, placing arrivals in it, and telling whether the data suits it."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from twinbeat.core.rows import Mask
from twinbeat.core.schema import Section
from twinbeat.data.dataset import Dataset
from twinbeat.data.visits import visits_of
from twinbeat.models.base import Arrivals, Model, Need, Scorer

ModelT = TypeVar("ModelT", bound=Model)
ScorerT = TypeVar("ScorerT", bound=Scorer)


def fit_model(cls: type[ModelT], data: Dataset, settings: Section, seed: int) -> ModelT:
    """A model that is ready to score."""
    return place(cls(settings, data.kind, cls.fit(data, settings, seed)), data, data.last_serial)


def place(
    scorer: ScorerT,
    data: Dataset,
    last_serial_seen: int,
    eligible: Mask | None = None,
    only_aged: bool = False,
) -> ScorerT:
    eligible = np.ones(data.n_items, np.bool_) if eligible is None else eligible
    arrivals = Arrivals(data, data.events.serial > last_serial_seen, eligible, only_aged=only_aged)
    return replace(scorer, placed=scorer.place(arrivals))


def unmet_need(cls: type[Scorer], data: Dataset) -> str | None:
    """Why this data is of no use to the model, if it is not."""
    return next(filter(None, (_lack(need, data) for need in sorted(cls.needs))), None)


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
