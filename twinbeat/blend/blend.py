"""The default: candidates from the other models, ordered by a ranker learned on held-out events."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from twinbeat.blend.item_facts import ItemSums
from twinbeat.blend.rank_features import feature_table
from twinbeat.blend.ranker import Ranker
from twinbeat.blend.value_stack import Stack
from twinbeat.blend.values import predict_values
from twinbeat.core.rows import Floats, Mask, Positions, Rows
from twinbeat.core.schema import Section
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.asking import scores_of
from twinbeat.models.base import Predictions, Scorer
from twinbeat.ranking.ensemble import Ensemble
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.pool import pool


class BlendSettings(Section):
    trees: int = Field(100, ge=1, le=2000, description="Trees in each ranker.")


class FittedBlend(NamedTuple):
    for_you: Ranker
    similar: Ranker
    values: Stack


class PlacedBlend(NamedTuple):
    facts: Floats
    eligible: Mask
    sums: ItemSums | None = None


class _LineUp(NamedTuple):
    ranker: Ranker
    members: list[Scorer | None]
    """None for one that has left."""


class Blend(Ensemble):
    """It is fitted from other models' answers, not from the data alone: see `learn_blend`."""

    name = "blend"
    predicts_values = True

    settings: BlendSettings
    fitted: FittedBlend
    placed: PlacedBlend

    def place(self, arrivals: Arrivals) -> PlacedBlend:
        sums = ItemSums.of(arrivals.data)
        return PlacedBlend(sums.facts(), arrivals.eligible, sums)

    def update(self, increment: Increment) -> PlacedBlend:
        assert self.placed.sums
        sums = self.placed.sums.updated(increment)
        return PlacedBlend(sums.facts(), increment.eligible, sums)

    def members(self, query: Query) -> list[Scorer]:
        return [model for model in self._line_up(query).members if model is not None]

    def propose(self, query: Query, depth: int) -> Rows:
        candidates = pool(self.members(query), query, query.excluded(), self._inventory, depth)
        scored = candidates.with_values(self.score(query, candidates))
        return scored.where(~np.isnan(scored.values))

    def score(self, query: Query, candidates: Rows) -> Floats:
        """A score is relative to the other candidates of its row."""
        ranker, members = self._line_up(query)
        opinions = [
            scores_of(model, query, candidates)
            if model is not None
            else np.full(len(candidates.columns), np.nan, np.float32)
            for model in members
        ]
        table = feature_table(query, candidates, opinions, self.placed.facts)
        lengths, known = candidates.lengths, query.cells.lengths
        scores = ranker.score(table, query.subjects.repeat(lengths))
        if np.count_nonzero(known) < len(known):
            scores[(known == 0).repeat(lengths)] = np.nan
        return scores

    @property
    def can_predict(self) -> bool:
        return any(model.predicts_values for model in self.models.values())

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        known = self.name, self.fitted.values, self.models, self.placed.facts
        return predict_values(*known, histories, askers, items)

    def summary(self) -> dict[str, Any]:
        for_you, similar, values = self.fitted
        return {"values": {"members": values.predictors + values.scorers}} | {
            task: {"members": ranker.members, "ranker": "learned" if ranker.folds else "rule"}
            for task, ranker in (("for_you", for_you), ("similar", similar))
        }

    def _line_up(self, query: Query) -> _LineUp:
        return self._for_you if query.anchors is None else self._similar

    @cached_property
    def _for_you(self) -> _LineUp:
        return self._served(self.fitted.for_you)

    @cached_property
    def _similar(self) -> _LineUp:
        return self._served(self.fitted.similar)

    def _served(self, ranker: Ranker) -> _LineUp:
        """If its strongest member has left, what was learnt no longer holds: ask them all."""
        if self.models and not all(name in self.models for name in ranker.members[:1]):
            ranker = Ranker.untaught({name: model.may_tie for name, model in self.models.items()})
        return _LineUp(ranker, [self.models.get(name) for name in ranker.members])

    @cached_property
    def _inventory(self) -> Inventory:
        eligible = self.placed.eligible
        positions = np.arange(len(eligible), dtype=np.int32)
        return Inventory.of(eligible, positions, np.zeros(len(eligible), np.float32))
