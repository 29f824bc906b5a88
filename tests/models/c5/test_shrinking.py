from dataclasses import replace

import numpy as np
import pytest

from tests.models.c5.reference import sparse
from tests.models.c5.test_c5 import dataset, predicted, refreshed, trained
from tests.models.factorisation.planted import low_rank, observed, rmse
from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.data.query import Query
from twinbeat.models.c5.reassignment import BLOCK_STRENGTH, ClusteringProblem, train
from twinbeat.models.factorisation.biases import Biases


def checkerboard():
    random = np.random.default_rng(0)
    clean = 3 + random.normal(size=(4, 3))[np.arange(240) % 4][:, np.arange(150) % 3]
    return observed(clean, 0.4, random), clean


def test_block_terms_and_objectives_equal_a_dense_calculation():
    table = low_rank(0, (60, 40))[0]
    biases = Biases.of(sparse(table), 40, np.array([2.0, 5.0]))
    residuals = table - biases.mean - biases.rows[:, None] - biases.columns
    for run in train(ClusteringProblem.of(sparse(table), 40, False, biases), (4, 3), 3, 20, seed=0):
        for g, h in np.ndindex(4, 3):
            block = residuals[run.row_clusters == g][:, run.column_clusters == h]
            term = np.nansum(block) / (np.sum(~np.isnan(block)) + BLOCK_STRENGTH)
            assert run.interactions[g, h] == pytest.approx(term, abs=1e-6)
        left = residuals - run.interactions[run.row_clusters][:, run.column_clusters]
        assert min(run.objectives) == pytest.approx(np.nanmean(left**2), rel=1e-5)


@pytest.mark.parametrize("taste", [0, 0.6])
def test_the_shrunk_form_beats_the_published_on_sparse_data(taste):
    table, clean = low_rank(1, density=0.08, taste=taste)
    cells = np.nonzero(np.isnan(table))
    shrunk, published = (
        rmse(predicted(trained(table, form=form), table, *cells).values, clean[cells])
        for form in ("shrunk", "published")
    )
    assert shrunk < 0.95 * published


def test_arrivals_and_visitors_get_their_block_terms():
    table, clean = checkerboard()
    model = refreshed(trained(table[:200, :120], form="shrunk"), table)
    for users, items in (range(200, 240), range(40)), (range(30), range(120, 150)):
        answer = predicted(model, table, users, items)
        assert set(answer.sources) == {"c5"}
        assert rmse(answer.values, clean[users, items]) < 0.25
    visitors = replace(dataset(table, "ratings").histories, users=np.full(240, UNKNOWN, np.int32))
    assert rmse(model.predict(visitors, np.zeros(240, np.int32)).values, clean[:, 0]) < 0.25


def test_lists_hold_the_best_scores():
    table = checkerboard()[0]
    model, histories = trained(table, form="shrunk"), dataset(table, "ratings").histories
    scores = model.score(Query(histories), Rows.repeating(np.arange(150), np.zeros(150), 240))
    proposed = model.propose(Query(histories), 5).values.reshape(240, 5)
    assert np.array_equal(np.sort(proposed), np.sort(scores.reshape(240, 150))[:, -5:])


def test_tiny_and_empty_tables_give_labelled_fallbacks():
    table = np.array([[5, 1, 3, 2], [4, 2, 3, 4], [5, 2, np.nan, 1], [4, 1, 2, np.nan]])
    model = trained(table, form="shrunk")
    answer = predicted(model, table, [UNKNOWN, UNKNOWN, 0], [0, 1, 9])
    assert answer.values[0] > answer.values[1]
    assert list(answer.sources) == ["c5:item-mean", "c5:item-mean", "c5:user-mean"]
    for empty in refreshed(model, table * np.nan), trained(table * np.nan, form="shrunk"):
        assert predicted(empty, table * np.nan, [0], [0]).sources[0] == "c5:global-mean"
