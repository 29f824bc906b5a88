"""The blend's predicted values. Answering needs neither LightGBM nor SciPy."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from twinbeat.blend.value_features import value_features
from twinbeat.blend.value_stack import Stack
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Floats, Labels, Positions
from twinbeat.data.histories import Histories
from twinbeat.models.base import Predictions, Scorer


def predict_values(
    name: str,
    stack: Stack,
    models: Mapping[str, Scorer],
    facts: Floats,
    histories: Histories,
    askers: Positions,
    items: Positions,
) -> Predictions:
    stack = _among(stack, models)
    asked = [models[n] for n in stack.predictors], [models[n] for n in stack.scorers]
    features = value_features(*asked, facts, histories, askers, items)
    values = stack.predict(features, histories.users[askers])
    return Predictions(values, _sources(name, stack.predictors, features.sources))


def value_models(models: Mapping[str, Scorer]) -> list[str]:
    """Those that predict values, the safest first."""
    names = [name for name in models if models[name].predicts_values]
    return sorted(names, key=lambda name: not models[name].shrinks_values)


def _among(stack: Stack, models: Mapping[str, Scorer]) -> Stack:
    """The trees cannot do without a model that they learned with, but the mix can."""
    if stack.predictors and all(name in models for name in stack.predictors + stack.scorers):
        return stack
    weights = dict(zip(stack.predictors, stack.layers[0].weights, strict=True))
    predictors = [name for name in weights if name in models and weights[name] > 0]
    predictors = predictors or value_models(models)[:1]
    if not predictors:
        raise SettingsError(
            "The blend has no model that predicts values. Add svd, c5 or a kNN model and retrain."
        )
    shares = np.array([weights.get(name) or 1.0 for name in predictors])
    return Stack.plain(predictors, shares / shares.sum())


def _sources(blend: str, predictors: list[str], sources: Labels) -> Labels:
    """The heaviest predictor that did not fall back or, if all did, the label of the heaviest."""
    sure = sources == np.array(predictors, object)
    blended = np.array([f"{blend}:{name}" for name in predictors], object)
    return np.where(sure.any(axis=1), blended[sure.argmax(axis=1)], sources[:, 0])
