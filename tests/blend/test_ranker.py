import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import rankdata, zscore

from twinbeat.blend import linear
from twinbeat.blend.boosting import grow
from twinbeat.blend.forest import MISSING, Forest
from twinbeat.blend.item_facts import Fact
from twinbeat.blend.linear import fit_linear
from twinbeat.blend.rank_features import FACTS, _standing, feature_table
from twinbeat.core.rows import Rows
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query


@pytest.mark.parametrize("seed", range(3))
def test_stored_trees_predict_what_lightgbm_predicts(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(3000, 6)).round(seed + 1).astype(np.float32)
    truth = np.sin(table[:, 0]) * table[:, 1] + (table[:, 2] > 0)
    table[rng.random(table.shape) < 0.1] = MISSING
    booster = grow(table, lambda scores: (scores - truth, np.ones(3000)), 30, seed)
    assert np.corrcoef(booster.predict(table), truth)[0, 1] > 0.7
    forest, split = Forest.of(booster), np.roll(table, 1, axis=1)
    np.testing.assert_allclose(forest.predict(table), booster.predict(table), atol=1e-5)
    np.testing.assert_array_equal(
        forest.predict(split[:, :-1], split[:, -1]), forest.predict(split)
    )


def test_the_linear_fit_and_its_cost_of_dropping_agree_with_a_general_optimiser():
    rng = np.random.default_rng(0)
    design = rng.normal(size=(400, 8, 3)).astype(np.float32)
    taken = rng.multinomial(3, np.exp(log_softmax(design @ [1.0, -0.2, 0.0], axis=1)))
    pools = Rows.of_table(np.zeros((400, 8), int), taken)

    def best(columns):
        part = design[..., columns].astype(float)
        spread = part.var(axis=(0, 1))

        def loss(w):
            return 5 * spread @ w**2 / 2 - np.sum(taken * log_softmax(part @ w, axis=1))

        return minimize(loss, np.zeros(len(columns)))

    fit = fit_linear(pools, design.reshape(-1, 3), ridge=5)
    np.testing.assert_allclose(fit.weights, best([0, 1, 2]).x, atol=0.02)
    cost = best([0, 2]).fun - best([0, 1, 2]).fun
    assert fit.cost_of_dropping([1], np.arange(3)) == pytest.approx(cost, rel=0.15)


def test_standing_equals_a_plain_calculation():
    scores = np.random.default_rng(0).integers(1, 9, 40).astype(np.float32)
    scores[[3, 30]] = np.nan
    table = np.empty((40, 4), np.float32)
    _standing(np.array([0, 25, 40]), scores[None], table)
    for row in (slice(0, 25), slice(25, 40)):
        own = scores[row]
        rank = 10 / (9 + rankdata(-own, "min", nan_policy="omit"))
        expected = [own, rank, zscore(own, nan_policy="omit"), np.log(own / np.nanmax(own))]
        np.testing.assert_allclose(table[row].T, expected, rtol=1e-5, atol=1e-6)


def test_the_users_columns_equal_a_plain_calculation():
    facts = np.random.default_rng(0).random((6, FACTS), np.float32)
    cells = Rows.of_lengths(np.array([2, 0, 1]), np.array([0, 1, 2]), np.ones(3))
    who = Histories(np.arange(3, dtype=np.int32), cells, np.float32([9, 4, 7]), np.ones(3, bool))
    pools = Rows.of_lengths(np.array([2, 1, 1]), np.array([3, 4, 4, 5]), np.ones(4))
    idle = np.float32([4, 4, np.nan, 7])[:, None]
    ages = facts[pools.columns, Fact.DAYS_SINCE_FIRST : Fact.MEAN_VALUE]
    expected = np.fmax(np.column_stack([[2, 2, 0, 1], idle, ages - idle]), MISSING)
    table = feature_table(Query(who), pools, [], facts)
    np.testing.assert_array_equal(table[:, 3 * FACTS :], expected)


def test_blocks_change_nothing_and_a_constant_column_gets_no_weight(monkeypatch):
    rng = np.random.default_rng(0)
    design = rng.normal(size=(2000, 8, 3)).astype(np.float32)
    taken = rng.multinomial(3, np.exp(log_softmax(design @ [1.0, -0.2, 0.0], axis=1)))
    design[..., 2] = 1
    task = Rows.of_table(np.zeros((2000, 8), int), taken), design.reshape(-1, 3), 5
    whole = fit_linear(*task).weights
    monkeypatch.setattr(linear, "ROWS_A_BLOCK", 100)
    np.testing.assert_allclose(fit_linear(*task).weights, whole, atol=1e-3)
    assert abs(whole[2]) < 1e-3
