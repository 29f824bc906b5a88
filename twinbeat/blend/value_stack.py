"""How values are blended: a weighted mean of the predictors' values, corrected by trees."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twinbeat.blend.forest import Forest
from twinbeat.blend.value_features import ValueFeatures
from twinbeat.core.rows import Doubles, Mask, Positions


class Layer(NamedTuple):
    weights: Doubles
    """One for each predictor. None is negative, and they sum to 1."""
    forest: Forest

    def mix(self, features: ValueFeatures) -> Doubles:
        mix: Doubles = (features.values * self.weights).sum(axis=1)
        return mix


class Stack(NamedTuple):
    predictors: list[str]
    """The heaviest first."""
    scorers: list[str]
    layers: list[Layer]
    """A trial has two, each for the users that it did not learn from."""
    limits: Doubles
    """The least and the greatest value observed."""

    @staticmethod
    def plain(predictors: list[str], weights: Doubles) -> Stack:
        """Without trees. A mean stays between its predictors, so it needs no limits."""
        return Stack(predictors, [], [Layer(weights, Forest.empty())], np.zeros(2))

    def predict(self, features: ValueFeatures, users: Positions) -> Doubles:
        values = np.empty(len(users))
        for fold, layer in enumerate(self.layers):
            own = users % len(self.layers) == fold
            said = features.take(own)
            mix = layer.mix(said)
            corrections = layer.forest.predict(said.table(mix)) * has_history(said)
            # The predictors know of values that have arrived since the limits were taken.
            lowest = np.minimum(self.limits[0], said.values.min(axis=1))
            highest = np.maximum(self.limits[1], said.values.max(axis=1))
            values[own] = (mix + corrections).clip(lowest, highest)
        return values


def has_history(features: ValueFeatures) -> Mask:
    """The trees learn from, and correct, only these cells."""
    known: Mask = ~np.isnan(features.habits[:, 0])
    return known
