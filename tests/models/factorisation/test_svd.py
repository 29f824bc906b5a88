from dataclasses import replace

import numpy as np
import pytest

from tests.models.c5.test_c5 import dataset, predicted, refreshed
from tests.models.factorisation.planted import low_rank, rmse
from tests.models.logs import assert_same_state
from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.data.query import Query
from twinbeat.models.factorisation.svd import Svd, SvdSettings
from twinbeat.models.fitting import fit_model


def trained(table):
    return fit_model(Svd, dataset(table, "ratings"), SvdSettings(), seed=0)


def error(model, table, clean, where):
    users, items = np.nonzero(np.isnan(table) & where)
    return rmse(predicted(model, table, users, items).values, clean[users, items])


@pytest.mark.parametrize("scale", [0.001, 1, 1000])
def test_planted_factors_are_found_at_any_scale(scale):
    table, clean = (each * scale for each in low_rank(0))
    assert error(trained(table), table, clean, True) < 0.3 * scale


def test_noise_is_not_taken_for_taste():
    table, clean = low_rank(1, taste=0)
    assert error(trained(table), table, clean, True) < 0.13


def test_new_users_and_items_are_folded_in_and_leave_no_trace():
    table, clean = low_rank(2)
    old = trained(table[:250, :180])
    model = refreshed(old, table)
    assert error(model, table, clean, np.arange(300)[:, None] >= 250) < 0.35
    assert error(model, table, clean, np.arange(200) >= 180) < 0.35
    again = refreshed(model, table[:250, :180])
    assert_same_state(again.placed, old.placed)


def test_fallbacks_are_labelled():
    table = np.array([[5, 1, 3], [4, 2, 3], [5, 2, np.nan], [4, 1, 2]])
    answer = predicted(trained(table), table, [0, 0, -1, -1, -1], [0, UNKNOWN, 0, 1, 99])
    labels = ["svd", "svd:user-mean", "svd:item-mean", "svd:item-mean", "svd:global-mean"]
    assert list(answer.sources) == labels
    assert answer.values[2] > answer.values[4] > answer.values[3]
    assert answer.values[4] == pytest.approx(np.nanmean(table))


def test_a_visitor_gets_a_users_values_and_lists_follow_them():
    table = low_rank(3, (60, 40))[0]
    model, items = trained(table), np.arange(40, dtype=np.int32)
    histories = dataset(table, "ratings").histories.take(np.full(40, 7))
    values = model.predict(histories, items).values
    visitors = replace(histories, users=np.full(40, UNKNOWN, np.int32))
    assert np.array_equal(model.predict(visitors, items).values, values)
    scores = model.score(Query(histories), Rows.of_table(items[:, None], items[:, None]))
    assert np.ptp(values - scores) < 1e-5


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_equal_values_are_predicted_as_they_are(value):
    table = np.full((40, 30), value)
    assert list(predicted(trained(table), table, [0, -1], [0, 1]).values) == [value, value]
