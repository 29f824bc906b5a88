"""The blend's predicted values. Answering needs neither LightGBM nor SciPy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbeat.blend.value_features import value_features
from twinbeat.blend.value_stack import Stack
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Arrays, Floats, Labels, Positions
from twinbeat.data.histories import Histories
from twinbeat.models.base import Model, Predictions
from twinbeat.models.registry import BLEND

if TYPE_CHECKING:
    from twinbeat.evaluation.split import Split

SAFEST = ("svd", "c5")
"""Whom to trust when there is nothing to judge by. These two regularise themselves."""


def learn_values(
    trials: Mapping[str, Model[Any]], split: Split, facts: Floats, seed: int
) -> tuple[Arrays, Arrays]:
    """The arrays to serve with, and those of a trial that can be judged on the same split."""
    from twinbeat.blend.value_learning import learn_stacks

    final, trial = learn_stacks(trials, _value_models(trials), split, facts, seed)
    return final.pack(), trial.pack()


def predict_values(
    arrays: Arrays,
    peers: Mapping[str, Model[Any]],
    facts: Floats,
    histories: Histories,
    askers: Positions,
    items: Positions,
) -> Predictions:
    stack = _among(Stack.unpack(arrays), peers)
    models = [peers[name] for name in stack.predictors], [peers[name] for name in stack.scorers]
    features = value_features(*models, facts, histories, askers, items)
    values = stack.predict(features, histories.users[askers])
    return Predictions(values, _sources(stack.predictors, features.sources))


def value_members(arrays: Arrays) -> list[str]:
    """The models that are consulted: those that give values, the heaviest first, then the rest."""
    stack = Stack.unpack(arrays)
    return stack.predictors + stack.scorers


def _value_models(models: Mapping[str, Model[Any]]) -> list[str]:
    names = [name for name in models if name != BLEND and models[name].predicts_values]
    return sorted(names, key=lambda name: SAFEST.index(name) if name in SAFEST else len(SAFEST))


def _among(stack: Stack, peers: Mapping[str, Model[Any]]) -> Stack:
    """The trees cannot do without a model that they learned with, but the mix can."""
    if stack.predictors and all(name in peers for name in stack.predictors + stack.scorers):
        return stack
    weights = dict(zip(stack.predictors, stack.layers[0].weights, strict=True))
    predictors = [name for name in weights if name in peers and weights[name] > 0]
    predictors = predictors or _value_models(peers)[:1]
    if not predictors:
        raise SettingsError(
            "The blend has no model that predicts values. Add svd, c5 or a kNN model and retrain."
        )
    shares = np.array([weights.get(name) or 1.0 for name in predictors])
    return Stack.plain(predictors, shares / shares.sum())


def _sources(predictors: list[str], sources: Labels) -> Labels:
    """The heaviest predictor that did not fall back or, if all did, the label of the heaviest."""
    sure = sources == np.array(predictors, object)
    blended = np.array([f"{BLEND}:{name}" for name in predictors], object)
    return np.where(sure.any(axis=1), blended[sure.argmax(axis=1)], sources[:, 0])
