import numpy as np
import pytest

from tests.models.knn.reference import dense, positive_cosines, random_ratings, sparse
from twinbeat.core.rows import Rows
from twinbeat.models.knn.cosine import nearest_columns
from twinbeat.models.preparation import centred, newest


def nearest(matrix, count, shrinkage=25.0):
    return nearest_columns(sparse(matrix), np.ones(matrix.shape[1], bool), count, shrinkage)


@pytest.mark.parametrize("shrinkage", [0, 25])
@pytest.mark.parametrize("count", [1, 7, 10**12])
@pytest.mark.parametrize("shape", [(80, 30, 0.4), (60, 300, 0.03), (3, 2, 2.0)])
def test_keeps_the_largest_of_the_dense_similarities(shape, count, shrinkage):
    matrix = random_ratings(1, *shape) - 2.5
    expected = positive_cosines(matrix, shrinkage)
    found = dense(nearest(matrix, count, shrinkage), shape[1])
    np.testing.assert_allclose(found, expected * (found > 0), atol=1e-6)
    best = np.sort(expected)[:, ::-1][:, :count]
    np.testing.assert_allclose(np.sort(found)[:, ::-1][:, :count], best, atol=1e-6)
    assert np.array_equal((found > 0).sum(axis=1), (best > 0).sum(axis=1))


def test_ties_go_to_the_lower_position():
    found = nearest(np.ones((3, 50)), 2)
    assert sorted(found.columns[found.span(0)]) == [1, 2]
    assert sorted(found.columns[found.span(49)]) == [0, 1]


def test_threads_and_unused_columns_change_nothing(monkeypatch):
    clicks = random_ratings(2, 100, 200, 0.05) * 0 + 1
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    plain = nearest(clicks, 5)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert all(map(np.array_equal, plain, nearest(clicks, 5)))
    padded = nearest(np.pad(clicks, ((0, 9), (0, 5000)), constant_values=np.nan), 5)
    assert np.array_equal(dense(plain, 200), dense(padded, 200)[:200])


def test_only_wanted_columns_get_neighbours():
    matrix = random_ratings(3, 50, 40, 0.3)
    wanted = np.arange(40) % 3 == 0
    found = nearest_columns(sparse(matrix), wanted, 5, 25.0)
    assert np.array_equal(dense(found, 40), dense(nearest(matrix, 5), 40) * wanted[:, None])


def test_stays_accurate_with_many_common_rows():
    np.testing.assert_allclose(nearest(np.ones((300_000, 2)), 1, 0).values, [1, 1], rtol=1e-4)


def test_a_matrix_without_columns_has_no_neighbours():
    assert nearest(np.empty((0, 0)), 5).height == 0


def test_rows_are_centred_and_cut_to_their_newest():
    rows = Rows.of_lengths(np.array([3, 0, 1]), np.array([5, 1, 3, 2]), np.array([1, 2, 6, 0.1]))
    assert centred(rows).values.tolist() == [-2, -1, 3, 0]
    assert newest(rows, 2).columns.tolist() == [1, 3, 2]
