"""The default model: candidates from its peers, ordered by a ranker learned on held-out events."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from twinbeat.blend.item_facts import item_facts
from twinbeat.blend.rank_features import feature_table
from twinbeat.blend.ranker import Ranker
from twinbeat.blend.values import learn_values, predict_values, value_members
from twinbeat.core.rows import Arrays, Floats, Positions, Rows
from twinbeat.core.schema import Section
from twinbeat.core.threads import one_blas_thread
from twinbeat.data.histories import Histories
from twinbeat.data.query import Anchors, Query
from twinbeat.models.base import Arrivals, Model, Predictions
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.pool import pool

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset
    from twinbeat.evaluation.split import Split

TASKS = ("for_you", "similar")


class BlendSettings(Section):
    trees: int = Field(100, ge=1, le=2000, description="Trees in each ranker.")


class Blend(Model[BlendSettings]):
    name = "blend"
    Settings = BlendSettings
    predicts_values = True

    @classmethod
    def fit(cls, data: Dataset, settings: BlendSettings, seed: int) -> Arrays:
        """With every other model at its default settings. A workspace calls `learn` instead."""
        from twinbeat.evaluation.split import choose_split
        from twinbeat.pipeline.fitting import fit_trials

        split = choose_split(data)
        return cls.learn(split, fit_trials(split, seed), settings, seed)[0]

    @staticmethod
    def learn(
        split: Split, trials: Mapping[str, Model[Any]], settings: BlendSettings, seed: int
    ) -> tuple[Arrays, Arrays]:
        """The arrays to serve with, and those of a trial that can be judged on the same split."""
        from twinbeat.blend.rank_learning import learn_ranker

        facts = item_facts(split.refreshed)
        learn = partial(
            learn_ranker,
            trials,
            inventory=split.inventory,
            facts=facts,
            trees=settings.trees,
            seed=seed,
        )
        with one_blas_thread():
            final, trial = learn_values(trials, split, facts, seed)
            for task in TASKS:
                learned = learn(split.graded_for_you if task == "for_you" else split.similar)
                if task == "for_you" and not learned.taught and not split.data.events.target.all():
                    learned = learn(split.graded_among(split.held_out))
                final |= learned.final.pack(task)
                trial |= learned.trial.pack(task)
        return final, trial

    def place(self, arrivals: Arrivals) -> Arrays:
        return {"facts": item_facts(arrivals.data), "eligible": arrivals.eligible}

    def members(self, query: Query) -> list[Model[Any]]:
        return [self.peers[name] for name in self._ranker(query).members if name in self.peers]

    def propose(self, query: Query, depth: int) -> Rows:
        candidates = pool(self.members(query), query, query.excluded, self._inventory, depth)
        scored = candidates.with_values(self.score(query, candidates))
        return scored.where(~np.isnan(scored.values))

    def score(self, query: Query, candidates: Rows) -> Floats:
        """A score is relative to the other candidates of its row."""
        ranker, silent = self._ranker(query), np.full(len(candidates.columns), np.nan, np.float32)
        opinions = [
            self.peers[name].score(query, candidates) if name in self.peers else silent
            for name in ranker.members
        ]
        table = feature_table(query, candidates, opinions, self.placed["facts"])
        scores = ranker.score(table, query.askers[candidates.owners])
        return np.where(np.repeat(query.cells.lengths > 0, candidates.lengths), scores, silent)

    @property
    def can_predict(self) -> bool:
        return any(self.peers[name].predicts_values for name in self.peers if name != self.name)

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        facts = self.placed["facts"]
        return predict_values(self.fitted, self.peers, facts, histories, askers, items)

    def summary(self) -> dict[str, Any]:
        return {"values": {"members": value_members(self.fitted)}} | {
            task: {"members": ranker.members, "ranker": "learned" if ranker.folds else "rule"}
            for task, ranker in self._rankers.items()
        }

    def _ranker(self, query: Query) -> Ranker:
        """If its strongest member has left, what was learnt no longer holds: ask them all."""
        ranker = self._rankers["similar" if isinstance(query, Anchors) else "for_you"]
        if all(name in self.peers for name in ranker.members[:1]):
            return ranker
        others = [name for name in self.peers if name != self.name]
        may_tie = {name: self.peers[name].may_tie for name in others}
        return Ranker.untaught(may_tie) if others else ranker

    @cached_property
    def _rankers(self) -> dict[str, Ranker]:
        return {task: Ranker.unpack(self.fitted, task) for task in TASKS}

    @cached_property
    def _inventory(self) -> Inventory:
        eligible = self.placed["eligible"]
        positions = np.arange(len(eligible), dtype=np.int32)
        return Inventory.of(eligible, positions, np.zeros(len(eligible), np.float32))
