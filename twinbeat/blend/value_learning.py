"""Learning a stack from held-out cells, with models that have not seen them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from twinbeat.blend.boosting import grow
from twinbeat.blend.forest import Forest
from twinbeat.blend.value_features import ValueFeatures, value_features
from twinbeat.blend.value_stack import Layer, Stack, has_history
from twinbeat.core.rows import Doubles, Floats, Mask, Positions
from twinbeat.evaluation.split import Split
from twinbeat.models.base import Scorer

CELLS_FOR_A_MIX = 100
CELLS_FOR_TREES = 500
"""Both are asked of each half of the users."""
LEAST_GAIN = 0.002
"""The share of the loss that a model must save, to be worth consulting."""
MOST_SCORERS = 2
TREES = 200
OPTIONS = {
    "num_leaves": 8,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.5,
    "extra_trees": True,
}
SQUARED_RATE, ABSOLUTE_RATE = 0.03, 0.2
ROUNDED_WITHIN = 0.12
"""Absolute error is squared within this many standard deviations of 0, so that descent settles."""


@dataclass(frozen=True)
class TrainingCells:
    features: ValueFeatures
    truth: Doubles
    users: Positions
    absolute: bool
    seed: int

    @property
    def halves(self) -> list[Mask]:
        """What each layer of a trial learns from."""
        return [self.users % 2 != fold for fold in (0, 1)]

    def with_models(self, predictors: list[int], scorers: list[int]) -> TrainingCells:
        values, scores = self.features.values[:, predictors], self.features.scores[:, scorers]
        return replace(self, features=self.features._replace(values=values, scores=scores))

    def loss(self, values: Doubles) -> float:
        return float(np.mean(np.abs(values - self.truth) ** (1 if self.absolute else 2)))

    def mixture(self, cells: Mask | slice = slice(None)) -> Layer:
        """The least squared error among the weighted means."""
        errors = self.features.values[cells] - self.truth[cells, None]
        errors /= np.linalg.norm(errors) or 1
        # Whatever this last equation makes of their sum, the weights keep their best proportions.
        system = np.vstack([errors, np.ones(errors.shape[1])])
        weights = nnls(system, np.append(np.zeros(len(errors)), 1))[0]
        return Layer(weights / weights.sum(), Forest.empty())

    def booster(self, cells: Mask) -> Any:
        taught = cells & has_history(self.features)
        said = self.features.take(taught)
        mix = self.mixture(cells).mix(said)
        residuals = self.truth[taught] - mix
        reach = ROUNDED_WITHIN * residuals.std() if self.absolute else np.inf

        def slopes(scores: Doubles) -> tuple[Floats, Floats]:
            gradient = (scores - residuals).clip(-reach, reach).astype(np.float32)
            return gradient, np.ones_like(gradient)

        rate = ABSOLUTE_RATE if self.absolute else SQUARED_RATE
        return grow(said.table(mix), slopes, TREES, self.seed, learning_rate=rate, **OPTIONS)

    def layer(self, cells: Mask, trees: bool) -> Layer:
        layer = self.mixture(cells)
        return layer._replace(forest=Forest.of(self.booster(cells))) if trees else layer


def learn_stacks(
    trials: Mapping[str, Scorer], predictors: list[str], split: Split, facts: Floats, seed: int
) -> tuple[Stack, Stack]:
    """The final stack and its trial. With too few cells, the first of `predictors` serves alone."""
    users, items, truth = split.values
    if not predictors or np.bincount(users % 2, minlength=2).min() < CELLS_FOR_A_MIX:
        alone = Stack.plain(predictors[:1], np.ones(len(predictors[:1])))
        return alone, alone
    scorers = [name for name in trials if name not in predictors]
    models = [trials[name] for name in predictors], [trials[name] for name in scorers]
    features = value_features(*models, facts, *split.train.histories.narrowed(users), items)
    whole = TrainingCells(features, truth, users, split.data.kind == "counts", seed)
    kept, everything = _useful_predictors(whole), np.ones(len(users), np.bool_)
    limits = np.array([split.data.cells.values.min(), split.data.cells.values.max()], np.float64)

    def stack(used: list[int], trees: bool, parts: list[Mask]) -> Stack:
        layers = [whole.with_models(kept, used).layer(part, trees) for part in parts]
        return Stack([predictors[n] for n in kept], [scorers[n] for n in used], layers, limits)

    # From the cheapest design to the dearest, each of which has to earn its place.
    designs: list[tuple[list[int], bool]] = [([], False)]
    if min(np.sum(half & has_history(features)) for half in whole.halves) >= CELLS_FOR_TREES:
        probe = whole.with_models(kept, list(range(len(scorers)))).booster(everything)
        ranked = np.argsort(-probe.feature_importance("gain")[: len(scorers)], kind="stable")
        counts = range(min(MOST_SCORERS, len(scorers)) + 1)
        designs += [(ranked[:count].tolist(), True) for count in counts]
    least = np.inf
    for used, trees in designs:
        candidate = stack(used, trees, whole.halves)
        loss = whole.loss(candidate.predict(whole.with_models(kept, used).features, users))
        if loss < least * (1 - LEAST_GAIN):
            least, trial, design = loss, candidate, (used, trees)
    return stack(*design, [everything]), trial


def _useful_predictors(training: TrainingCells) -> list[int]:
    """The heaviest first. The lightest is dropped for as long as the mix hardly misses it."""

    def judged(predictors: list[int]) -> tuple[float, list[int]]:
        used = training.with_models(predictors, [])
        mixture = used.mixture()
        order = np.argsort(-mixture.weights, kind="stable")
        return training.loss(mixture.mix(used.features)), [predictors[n] for n in order]

    with_all, predictors = judged(list(range(training.features.values.shape[1])))
    while len(predictors) > 1 and (fewer := judged(predictors[:-1]))[0] <= with_all * (
        1 + LEAST_GAIN
    ):
        predictors = fewer[1]
    return predictors
