import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.models.c5.test_c5 import dataset
from tests.models.factorisation.planted import low_rank, rmse
from tests.models.logs import trials_of
from twinbeat.blend import value_features
from twinbeat.blend.item_facts import item_facts
from twinbeat.blend.value_learning import learn_stacks
from twinbeat.blend.values import predict_values, value_models
from twinbeat.core.errors import SettingsError
from twinbeat.core.state import flatten
from twinbeat.evaluation.split import choose_split


def learn_values(trials, split, facts, seed):
    return learn_stacks(trials, value_models(trials), split, facts, seed)


def value_members(stack):
    return stack.predictors + stack.scorers


class Case:
    def __init__(self, table, kind="ratings", names=("item-knn", "svd", "c5", "popular")):
        self.split = split = choose_split(dataset(table, kind))
        self.trials = trials_of(split, *names)
        self.facts = item_facts(split.refreshed)
        self.final, self.trial = learn_values(self.trials, split, self.facts, 0)

    def ask(self, stack, users, items, peers=None):
        histories = self.split.train.histories.take(np.array(users, np.int32))
        pairs = np.arange(len(users), dtype=np.int32), np.array(items, np.int32)
        peers = self.trials if peers is None else peers
        return predict_values("blend", stack, peers, self.facts, histories, *pairs)


@cache
def capped():
    """Values stop at a ceiling and a floor, which no linear predictor can express."""
    return Case(low_rank(0)[0].clip(4.5, 5.5))


def test_the_trial_beats_every_member_and_stays_in_range():
    case = capped()
    users, items, truth = case.split.values
    values = case.ask(case.trial, users, items).values
    histories = case.split.train.histories.take(users)
    for name in "item-knn", "svd", "c5":
        assert rmse(values, truth) < rmse(case.trials[name].predict(histories, items).values, truth)
    assert values.min() >= 4.5 and values.max() <= 5.5
    assert "popular" not in value_members(case.final)
    parts = flatten([case.final, case.trial]).values()
    assert all(np.isfinite(part).all() for part in parts if isinstance(part, np.ndarray))


def test_a_trial_never_learns_the_cells_that_it_answers():
    case = capped()
    split, events = case.split, case.split.data.events
    spoilt = np.where(split.held_out & (events.user % 2 == 0), events.value - 0.01, events.value)
    other = replace(split, data=replace(split.data, log=replace(events, value=spoilt)))
    trial = learn_values(case.trials, other, case.facts, 0)[1]
    for fold, same in (0, True), (1, False):
        leaves = (stack.layers[fold].forest.leaves for stack in (trial, case.trial))
        assert np.array_equal(*leaves) == same


def test_batches_change_nothing():
    case, users, items = capped(), [5, 9, 5, -1, 9, 5], [1, 2, 3, 4, -1, 999]
    whole = case.ask(case.final, users, items)
    assert [source.split(":")[1] for source in whole.sources[3:]] == [
        "item-mean",
        *["user-mean"] * 2,
    ]
    assert whole.sources[0] == f"blend:{value_members(case.final)[0]}"
    alone = [case.ask(case.final, [u], [i]).values[0] for u, i in zip(users, items, strict=True)]
    assert alone == pytest.approx(whole.values)
    assert not len(case.ask(case.final, [], []).values)


@pytest.mark.parametrize("name", ["item-knn", "svd", "c5"])
def test_the_last_member_left_answers_alone(name):
    case = capped()
    model, history = case.trials[name], case.split.train.histories.take(np.array([3]))
    answer = case.ask(case.final, [3], [7], {name: model})
    assert answer.sources[0] == f"blend:{name}"
    if value_members(case.final) != [name]:
        assert answer.values == model.predict(history, np.array([7], np.int32)).values


@pytest.mark.parametrize(("kind", "expected"), [("ratings", "svd"), ("clicks", "c5")])
def test_with_little_to_learn_from_one_member_serves(kind, expected):
    case = Case(low_rank(1, (30, 20))[0], kind, ("item-knn", expected))
    assert value_members(case.final) == value_members(case.trial) == [expected]
    own = case.trials[expected].predict(case.split.train.histories, np.zeros(30, np.int32))
    assert np.array_equal(case.ask(case.final, range(30), [0] * 30).values, own.values)


def test_without_a_member_the_error_names_the_remedy():
    case = Case(low_rank(1, (30, 20))[0], names=("popular",))
    assert value_members(case.final) == []
    with pytest.raises(SettingsError, match="Add svd"):
        case.ask(case.final, [0], [0])


def test_equal_values_are_predicted_as_they_are():
    case = Case(np.full((100, 80), 3.0))
    assert case.ask(case.final, [0, -1], [0, 1]).values == pytest.approx([3, 3])


def test_counts_aim_at_the_median():
    random = np.random.default_rng(0)
    logs = np.where(
        random.random((300, 200)) < 0.3, 2 + random.exponential(size=(300, 200)), np.nan
    )
    case = Case(np.expm1(logs), "counts", ("svd",))
    values = case.ask(case.trial, *case.split.values[:2]).values
    assert values.mean() == pytest.approx(np.nanmedian(logs), abs=0.08)


def test_habits_equal_a_plain_calculation():
    data = dataset(low_rank(2, (20, 50))[0], "ratings")
    facts = np.ascontiguousarray(item_facts(data)[:, value_features.ITEM_FACTS])
    for user, habits in enumerate(value_features._habits(data.cells, facts)):
        _, items, values = data.cells.take(np.array([user]))
        gaps, ages = values - facts[items, 1], np.arange(len(items))[::-1]
        expected = [*np.quantile(values, np.linspace(0, 1, 5), method="midpoint"), values.mean()]
        expected += [(gaps - gaps.mean()) @ (1 - 1 / n) ** ages / n for n in (3, 10, 30)]
        expected += [gaps.mean(), values.std(), len(values), *facts[items].mean(axis=0)]
        assert habits == pytest.approx(expected, abs=1e-4)


def test_answering_loads_no_learner():
    check = "import sys, twinbeat.blend.values; sys.exit('lightgbm' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
