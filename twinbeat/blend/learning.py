"""Fitting the blend, from what trials of the other models say of the held-out events."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from twinbeat.blend.blend import BlendSettings, FittedBlend
from twinbeat.blend.item_facts import item_facts
from twinbeat.blend.rank_learning import learn_ranker
from twinbeat.blend.value_learning import learn_stacks
from twinbeat.blend.values import value_models
from twinbeat.core.threads import one_blas_thread
from twinbeat.evaluation.split import Split
from twinbeat.models.base import Scorer


class LearnedBlend(NamedTuple):
    final: FittedBlend
    trial: FittedBlend
    """It can be judged on the same split, since no part answers those that it learned from."""


def learn_blend(
    split: Split, trials: Mapping[str, Scorer], settings: BlendSettings, seed: int
) -> LearnedBlend:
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
        final_values, trial_values = learn_stacks(trials, value_models(trials), split, facts, seed)
        for_you = learn(split.graded_for_you)
        if not for_you.taught and not split.data.events.target.all():
            for_you = learn(split.graded_among(split.held_out))
        similar = learn(split.similar)
    return LearnedBlend(
        FittedBlend(for_you.final, similar.final, final_values),
        FittedBlend(for_you.trial, similar.trial, trial_values),
    )
