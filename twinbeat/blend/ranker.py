"""How one kind of list is ordered: which models are its members, and what combines their scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twinbeat.blend.forest import MISSING, Forest
from twinbeat.blend.item_facts import Fact
from twinbeat.blend.rank_features import PER_MEMBER, RANK_COLUMN, linear_design
from twinbeat.core.rows import Floats, Mask, Positions

UNHEARD_SHARE = 0.5
"""How far members that cannot know an item without events are taken to agree with one that can."""


class BoostedScore(NamedTuple):
    """A linear score, corrected by trees that read it beside the features."""

    weights: Floats
    forest: Forest

    def score(self, table: Floats, members: int) -> Floats:
        # Not a matrix product, whose rounding would depend on the size of the batch.
        linear: Floats = np.einsum("ij,j->i", linear_design(table, members), self.weights)
        return linear + self.forest.predict(table, linear)


class Ranker(NamedTuple):
    members: list[str]
    weights: Floats
    """The simple rule: the sum of the members' reciprocal ranks, with these weights."""
    folds: list[BoostedScore]
    """None if the rule serves. A trial has two, each for the questions that it did not learn."""
    knows_new: bool
    """Whether the folds learned from enough questions about items without events."""

    @staticmethod
    def untaught(may_tie: dict[str, bool]) -> Ranker:
        """With nothing to judge by, members weigh the same, but for those that may only tie."""
        weights = [0.1 if ties else 1.0 for ties in may_tie.values()]
        return Ranker(list(may_tie), np.array(weights, np.float32), [], knows_new=False)

    def score(self, table: Floats, askers: Positions) -> Floats:
        """`askers` has the position of the user or item that each row's question is about."""
        if not self.folds:
            return self.by_rule(table)
        scores = self.folds[0].score(table, len(self.members))
        for fold, boosted in enumerate(self.folds[1:], start=1):
            own = askers % len(self.folds) == fold
            scores[own] = boosted.score(table[own], len(self.members))
        if not self.knows_new:
            new = asks_about_new_items(table, len(self.members))
            if new.any():
                scores[new] = self.by_rule(table[new])
        return scores

    def by_rule(self, table: Floats) -> Floats:
        members = len(self.members)
        ranks = reciprocal_ranks(table, members)
        if not self.knows_new:  # Else one vote against many would keep every new item out.
            new = table[:, PER_MEMBER * members + Fact.TAKERS] <= 0  # Posted ones have none.
            new &= ~asks_about_new_items(table, members)
            best = ranks[new].max(axis=1, keepdims=True, initial=0)
            ranks[new] = np.maximum(ranks[new], UNHEARD_SHARE * best)
        scores: Floats = (ranks * self.weights).sum(axis=1)
        return scores


def reciprocal_ranks(table: Floats, members: int) -> Floats:
    """A column for each member, with 0 where it has no opinion."""
    return np.maximum(table[:, RANK_COLUMN : PER_MEMBER * members : PER_MEMBER], np.float32(0))


def asks_about_new_items(table: Floats, members: int) -> Mask:
    new: Mask = table[:, PER_MEMBER * members + len(Fact) + Fact.TAKERS] == MISSING
    return new
