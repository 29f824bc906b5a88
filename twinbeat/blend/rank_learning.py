"""Learning a ranker from held-out questions, with models that have not seen their answers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from twinbeat.blend.boosting import grow, softmax, softmax_objective
from twinbeat.blend.examples import Examples, gather
from twinbeat.blend.forest import MISSING, Forest
from twinbeat.blend.linear import ROWS_A_BLOCK, fit_linear
from twinbeat.blend.rank_features import PER_MEMBER, RANK_OFFSET, design_columns, linear_design
from twinbeat.blend.ranker import BoostedScore, Ranker, asks_about_new_items, reciprocal_ranks
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats
from twinbeat.evaluation.split import Questions
from twinbeat.models.base import Scorer
from twinbeat.ranking.inventory import Inventory

ENOUGH_QUESTIONS = 100
ENOUGH_NEW_ITEMS = 20
LEAST_GAIN = 0.002
"""A member stays if it lowers the loss by this many nats an answer, beyond `CHANCE_GAIN`..."""
CHANCE_GAIN = 5.0
LEAST_OWN_ANSWERS = 0.03
"""...or if this share of the right answers, beyond chance, is in its `NEAR_TOP` alone."""
NEAR_TOP = 40
RIDGE = 60.0
WRONG_ANSWERS_KEPT = 40
TREE_OPTIONS = {
    "learning_rate": 0.05,
    "num_leaves": 24,
    "feature_fraction": 0.3,
    "lambda_l2": 30,
    "min_sum_hessian_in_leaf": 8,
}


class Learned(NamedTuple):
    final: Ranker
    trial: Ranker
    """Answers each held-out question with the fold that did not learn from it."""
    taught: bool = True
    """False if there were too few questions to learn anything from."""


def learn_ranker(
    models: Mapping[str, Scorer],
    questions: Questions,
    inventory: Inventory,
    facts: Floats,
    trees: int,
    seed: int,
) -> Learned:
    names = list(models)
    examples = gather(list(models.values()), questions, inventory, facts)
    if examples.pools.height < ENOUGH_QUESTIONS:
        rule = Ranker.untaught({name: models[name].may_tie for name in names})
        return Learned(rule, rule, taught=False)

    new_items = asks_about_new_items(examples.table[examples.pools.starts[:-1]], len(names)).sum()
    for_users = questions.query.anchors is None
    knows_new = bool(new_items >= ENOUGH_NEW_ITEMS or for_users)
    useful = {
        names[member] for member in _useful_members(examples, len(names), len(inventory.fillers))
    }
    if for_users or not knows_new:  # The data cannot tell, and a new item will have nothing else.
        useful |= {name for name in names if "features" in models[name].needs}
    alone = dict(zip(names, _gains_alone(examples, len(names), inventory), strict=True))
    names = sorted((name for name in names if name in useful), key=lambda name: -alone[name])
    weights = [max(alone[name] / alone[names[0]], 0.1) ** 8 for name in names]
    rule = Ranker(names, np.array(weights, np.float32), [], knows_new)

    del examples  # Its table is the largest thing here.
    examples = gather([models[name] for name in names], questions, inventory, facts)
    halves = [examples.of(examples.askers % 2 != fold) for fold in (0, 1)]
    if not all(half.pools.height for half in halves):
        return Learned(rule, rule)
    final, *folds = in_threads(
        lambda part: _fit_score(part, len(names), trees, seed), [examples, *halves]
    )
    trial = rule._replace(folds=folds)
    del halves
    learned, simple = (examples.gain(_scores(r, examples), inventory) for r in (trial, rule))
    if learned < simple:
        return Learned(rule, rule)
    return Learned(rule._replace(folds=[final]), trial)


def _scores(ranker: Ranker, examples: Examples) -> Floats:
    """A block at a time, since scoring copies the table."""
    table, askers = examples.table, examples.askers[examples.pools.owners]
    blocks = spans(len(table), ROWS_A_BLOCK)
    return np.concatenate(in_threads(lambda rows: ranker.score(table[rows], askers[rows]), blocks))


def _gains_alone(examples: Examples, members: int, inventory: Inventory) -> list[float]:
    scores = examples.table[:, : PER_MEMBER * members : PER_MEMBER].T
    return [examples.gain(np.where(own == MISSING, np.nan, own), inventory) for own in scores]


def _useful_members(examples: Examples, members: int, eligible: int) -> list[int]:
    """Drop the least useful one at a time, since two alike are each of no use beside the other."""
    pools, worth = examples.pools, examples.pools.values
    linear = fit_linear(pools, linear_design(examples.table, members), RIDGE)
    near_top = reciprocal_ranks(examples.table, members) > RANK_OFFSET / (RANK_OFFSET + NEAR_TOP)
    # About half of the right answers are in no pool.
    by_chance = 2 * np.bincount(pools.owners, worth)[pools.owners] / eligible
    kept, columns = list(range(members)), np.arange(len(linear.weights))

    def weakest() -> tuple[float, int]:
        alone = near_top[:, kept].sum(axis=1) == 1
        own = (worth - by_chance)[alone] @ near_top[alone][:, kept]
        costs = [linear.cost_of_dropping(design_columns(a, members), columns) for a in kept]
        uses = np.maximum((np.array(costs) - CHANCE_GAIN) / LEAST_GAIN, own / LEAST_OWN_ANSWERS)
        return uses.min() / worth.sum(), kept[uses.argmin()]

    while len(kept) > 1:
        usefulness, member = weakest()
        if usefulness >= 1:
            break
        kept.remove(member)
        columns = np.setdiff1d(columns, design_columns(member, members))
    return kept


def _fit_score(examples: Examples, members: int, trees: int, seed: int) -> BoostedScore:
    """The trees see a sample of the wrong answers, drawn by their linear scores."""
    pools, design = examples.pools, linear_design(examples.table, members)
    weights = fit_linear(pools, design, RIDGE).weights.astype(np.float32)
    linear = design @ weights
    chances = np.minimum(WRONG_ANSWERS_KEPT * softmax(pools.starts, linear.astype(float)), 1)
    chances[pools.values > 0] = 1
    drawn = np.random.default_rng(seed).random(len(chances)) < chances
    objective = softmax_objective(pools.where(drawn), (linear - np.log(chances))[drawn])
    del design
    table = np.column_stack([examples.table[drawn], linear[drawn]])
    return BoostedScore(weights, Forest.of(grow(table, objective, trees, seed, **TREE_OPTIONS)))
