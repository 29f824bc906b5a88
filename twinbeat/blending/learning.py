"""Learning a ranker from held-out questions, with models that have not seen their answers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from twinbeat.blending.boosting import grow, softmax_objective
from twinbeat.blending.examples import Examples, gather
from twinbeat.blending.features import PER_ADVISER
from twinbeat.blending.forest import MISSING, Forest
from twinbeat.blending.ranker import Ranker, asks_about_new_items
from twinbeat.evaluation.split import Questions
from twinbeat.models.base import Model
from twinbeat.query import Anchors
from twinbeat.ranking.shelf import Shelf
from twinbeat.rows import Floats

ENOUGH_QUESTIONS = 100
ENOUGH_NEW_ITEMS = 20
LEAST_SHARE = 0.015
"""An adviser with less of the trees' gain than this is dropped."""
PROBE_TREES = 25
OPTIONS = {"num_leaves": 16, "feature_fraction": 0.4, "lambda_l2": 20, "min_sum_hessian_in_leaf": 5}
TOTAL_RATE = 10.0


class Learned(NamedTuple):
    final: Ranker
    trial: Ranker
    """Answers each held-out question with trees that did not learn from it."""


def learn_ranker(
    models: Mapping[str, Model[Any]],
    questions: Questions,
    shelf: Shelf,
    facts: Floats,
    trees: int,
    seed: int,
) -> Learned:
    names = list(models)
    examples = gather(list(models.values()), questions, shelf, facts)
    if examples.pools.height < ENOUGH_QUESTIONS:
        weights = [0.1 if models[name].may_tie else 1.0 for name in names]
        rule = Ranker(names, np.array(weights, np.float32), [], knows_new=False)
        return Learned(rule, rule)

    firsts = examples.pools.starts[:-1]
    new_items = asks_about_new_items(examples.table[firsts], len(names)).sum()
    knows_new = not isinstance(questions.query, Anchors) or new_items >= ENOUGH_NEW_ITEMS
    alone = dict(zip(names, _gains_alone(examples, len(names), shelf), strict=True))
    shares = dict(zip(names, _shares_of_gain(examples, len(names), seed), strict=True))
    names = [
        name
        for place, name in enumerate(sorted(names, key=alone.__getitem__, reverse=True))
        if place == 0
        or shares[name] >= LEAST_SHARE
        or (not knows_new and "features" in models[name].needs)
    ]
    examples = gather([models[name] for name in names], questions, shelf, facts)
    weights = [max(alone[name] / alone[names[0]], 0.1) ** 8 for name in names]
    rule = Ranker(names, np.array(weights, np.float32), [], bool(knows_new))

    def forest_of(part: Examples) -> Forest:
        return Forest.of(_grow(part, len(names), trees, seed))

    halves = [examples.of(examples.askers % 2 != fold) for fold in (0, 1)]
    if not all(half.pools.height for half in halves):
        return Learned(rule, rule)
    trial = rule._replace(forests=list(map(forest_of, halves)))
    askers = examples.askers[examples.pools.owners]
    by_trees, by_rule = (
        examples.gain(r.score(examples.table, askers), shelf) for r in (trial, rule)
    )
    if by_trees < by_rule:
        return Learned(rule, rule)
    return Learned(rule._replace(forests=[forest_of(examples)]), trial)


def _gains_alone(examples: Examples, advisers: int, shelf: Shelf) -> list[float]:
    scores = examples.table[:, : PER_ADVISER * advisers : PER_ADVISER].T
    return [examples.gain(np.where(own == MISSING, np.nan, own), shelf) for own in scores]


def _shares_of_gain(examples: Examples, advisers: int, seed: int) -> list[float]:
    gains = _grow(examples, advisers, PROBE_TREES, seed).feature_importance("gain")
    by_adviser = gains[: PER_ADVISER * advisers].reshape(advisers, PER_ADVISER).sum(axis=1)
    return list(by_adviser / (gains.sum() or 1))


def _grow(examples: Examples, advisers: int, trees: int, seed: int) -> Any:
    """A better opinion from an adviser may never lower a score, which spares data."""
    rising = np.arange(examples.table.shape[1]) < PER_ADVISER * advisers
    return grow(
        examples.table,
        softmax_objective(examples.pools),
        trees,
        seed,
        learning_rate=min(TOTAL_RATE / trees, 0.2),
        monotone_constraints=rising.astype(int).tolist(),
        **OPTIONS,
    )
