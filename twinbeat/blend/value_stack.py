"""How values are blended: a weighted mean of the members' values, corrected by trees."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twinbeat.blend.forest import Forest
from twinbeat.blend.ranker import pack_names, unpack_names
from twinbeat.blend.value_features import Opinions
from twinbeat.core.rows import Arrays, Doubles, Mask, Positions


class Layer(NamedTuple):
    weights: Doubles
    """One for each member. None is negative, and they sum to 1."""
    forest: Forest

    def mix(self, opinions: Opinions) -> Doubles:
        mix: Doubles = (opinions.values * self.weights).sum(axis=1)
        return mix


class Stack(NamedTuple):
    members: list[str]
    """The heaviest first."""
    witnesses: list[str]
    layers: list[Layer]
    """A trial has two, each for the users that it did not learn from."""
    limits: Doubles
    """The least and the greatest value observed."""

    @staticmethod
    def plain(members: list[str], weights: Doubles) -> Stack:
        """Without trees. A mean stays between its members, so it needs no limits."""
        return Stack(members, [], [Layer(weights, Forest.empty())], np.zeros(2))

    @staticmethod
    def unpack(arrays: Arrays) -> Stack:
        layers = [
            Layer(weights, Forest.unpack(arrays, f"values_fold{fold}"))
            for fold, weights in enumerate(arrays["values_weights"])
        ]
        members, witnesses = (unpack_names(arrays[f"values_{k}"]) for k in ("members", "witnesses"))
        return Stack(members, witnesses, layers, arrays["values_limits"])

    def pack(self) -> Arrays:
        arrays: Arrays = {
            "values_members": pack_names(self.members),
            "values_witnesses": pack_names(self.witnesses),
            "values_weights": np.stack([layer.weights for layer in self.layers]),
            "values_limits": self.limits,
        }
        for fold, layer in enumerate(self.layers):
            arrays |= layer.forest.pack(f"values_fold{fold}")
        return arrays

    def predict(self, opinions: Opinions, users: Positions) -> Doubles:
        values = np.empty(len(users))
        for fold, layer in enumerate(self.layers):
            own = users % len(self.layers) == fold
            said = opinions.take(own)
            mix = layer.mix(said)
            corrections = layer.forest.predict(said.table(mix)) * has_history(said)
            # The members know of values that have arrived since the limits were taken.
            lowest = np.minimum(self.limits[0], said.values.min(axis=1))
            highest = np.maximum(self.limits[1], said.values.max(axis=1))
            values[own] = (mix + corrections).clip(lowest, highest)
        return values


def has_history(opinions: Opinions) -> Mask:
    """The trees learn from, and correct, only these cells."""
    known: Mask = ~np.isnan(opinions.habits[:, 0])
    return known
