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
        return [self.models[name] for name in self._ranker(query).members if name in self.models]

    def propose(self, query: Query, depth: int) -> Rows:
        candidates = pool(self.members(query), query, query.excluded(), self._inventory, depth)
        scored = candidates.with_values(self.score(query, candidates))
        return scored.where(~np.isnan(scored.values))

    def score(self, query: Query, candidates: Rows) -> Floats:
        """A score is relative to the other candidates of its row."""
        ranker, silent = self._ranker(query), np.full(len(candidates.columns), np.nan, np.float32)
        opinions = [
            scores_of(self.models[name], query, candidates) if name in self.models else silent
            for name in ranker.members
        ]
        table = feature_table(query, candidates, opinions, self.placed.facts)
        scores = ranker.score(table, query.subjects[candidates.owners])
        return np.where(np.repeat(query.cells.lengths > 0, candidates.lengths), scores, silent)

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

    def _ranker(self, query: Query) -> Ranker:
        """If its strongest member has left, what was learnt no longer holds: ask them all."""
        ranker = self.fitted.for_you if query.anchors is None else self.fitted.similar
        if not self.models or all(name in self.models for name in ranker.members[:1]):
            return ranker
        return Ranker.untaught({name: model.may_tie for name, model in self.models.items()})

    @cached_property
    def _inventory(self) -> Inventory:
        eligible = self.placed.eligible
        positions = np.arange(len(eligible), dtype=np.int32)
        return Inventory.of(eligible, positions, np.zeros(len(eligible), np.float32))
