"""How one kind of list is ordered: which models advise, and what combines their scores."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.blending.facts import Fact
from twinbeat.blending.features import PER_ADVISER, RANK_COLUMN
from twinbeat.blending.forest import MISSING, Forest
from twinbeat.rows import Arrays, Floats, Mask, Positions


class Ranker(NamedTuple):
    advisers: list[str]
    weights: Floats
    """The simple rule: the sum of the advisers' reciprocal ranks, with these weights."""
    forests: list[Forest]
    """None if the rule serves. A trial has two, each for the questions that it did not learn."""
    knows_new: bool
    """Whether the forests learned from enough questions about items without events."""

    @staticmethod
    def unpack(arrays: Arrays, name: str) -> Ranker:
        folds, knows_new = arrays[f"{name}_shape"].tolist()
        return Ranker(
            unpack_names(arrays[f"{name}_advisers"]),
            arrays[f"{name}_weights"],
            [Forest.unpack(arrays, f"{name}_forest{fold}") for fold in range(folds)],
            bool(knows_new),
        )

    def pack(self, name: str) -> Arrays:
        arrays: Arrays = {
            f"{name}_advisers": pack_names(self.advisers),
            f"{name}_weights": self.weights,
            f"{name}_shape": np.array([len(self.forests), self.knows_new]),
        }
        for fold, forest in enumerate(self.forests):
            arrays |= forest.pack(f"{name}_forest{fold}")
        return arrays

    def score(self, table: Floats, askers: Positions) -> Floats:
        """`askers` has the position of the user or item that each row's question is about."""
        if not self.forests:
            return self.by_rule(table)
        scores = self.forests[0].predict(table)
        for fold, forest in enumerate(self.forests[1:], start=1):
            own = askers % len(self.forests) == fold
            scores[own] = forest.predict(table[own])
        if not self.knows_new:
            new = asks_about_new_items(table, len(self.advisers))
            scores[new] = self.by_rule(table[new])
        return scores

    def by_rule(self, table: Floats) -> Floats:
        ranks = table[:, RANK_COLUMN : PER_ADVISER * len(self.advisers) : PER_ADVISER]
        scores: Floats = (np.maximum(ranks, 0) * self.weights).sum(axis=1)
        return scores


def asks_about_new_items(table: Floats, advisers: int) -> Mask:
    new: Mask = table[:, PER_ADVISER * advisers + len(Fact) + Fact.TAKERS] == MISSING
    return new


def pack_names(names: list[str]) -> NDArray[np.uint8]:
    return np.array(list(" ".join(names).encode()), np.uint8)


def unpack_names(packed: NDArray[np.uint8]) -> list[str]:
    return packed.tobytes().decode().split()
