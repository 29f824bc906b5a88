import numpy as np
import pytest

from tests.models.c5 import reference
from tests.models.c5.reference import random_table, sparse
from twinbeat.models.c5.reassignment import Clustering, ClusteringProblem, descend, train


def problem_of(table, whole=False):
    return ClusteringProblem.of(sparse(table), table.shape[1], whole)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_every_iteration_agrees_with_the_dense_reference(seed, whole):
    table, shape = random_table(seed, clicks=whole), (4, 3)
    problem, random = problem_of(table, whole), np.random.default_rng(seed)
    rows, columns = (random.integers(k, size=n, dtype=np.int32) for n, k in [(40, 4), (30, 3)])
    start = Clustering(problem.rows, rows, 4), Clustering(problem.columns, columns, 3)
    run = descend(problem, *start, iterations=20)

    dense = np.nan_to_num(table) if whole else table
    expected = list(reference.objectives(dense, rows, columns, shape, len(run.objectives) - 1))
    assert len(expected) > 2
    assert run.objectives == pytest.approx(expected, rel=1e-6)
    terms = reference.interactions(dense, run.row_clusters, run.column_clusters, shape)
    assert run.blocks.interactions == pytest.approx(terms, abs=1e-6)


def test_the_best_iterate_is_kept_when_the_objective_rises():
    table, shape = random_table(0, density=0.1), (5, 5)
    runs = train(problem_of(table), shape, restarts=12, iterations=30, seed=0)
    assert any(run.objectives[-1] > min(run.objectives) * 1.001 for run in runs)
    for run in runs:
        predicted = reference.predictions(table, run.row_clusters, run.column_clusters, shape)
        assert np.nanmean((table - predicted) ** 2) == pytest.approx(min(run.objectives), rel=1e-5)


@pytest.mark.parametrize("whole", [False, True])
def test_planted_blocks_are_recovered(whole):
    random = np.random.default_rng(0)
    rows, columns = random.integers(4, size=200), random.integers(3, size=150)
    levels = np.array([[9, 1, 1], [1, 9, 1], [1, 1, 9], [9, 9, 1]])[rows][:, columns] / 10
    if whole:
        table = np.where(random.random(levels.shape) < levels, 1.0, np.nan)
    else:
        table = levels + random.normal(0, 0.1, levels.shape) + random.normal(0, 0.3, (200, 1))
        table[random.random(table.shape) < 0.6] = np.nan
    runs = train(problem_of(table, whole), (4, 3), restarts=8, iterations=20, seed=0)
    best = min(runs, key=lambda run: min(run.objectives))
    for planted, found in (rows, best.row_clusters), (columns, best.column_clusters):
        assert np.array_equal(planted[:, None] == planted, found[:, None] == found)


@pytest.mark.parametrize(
    "table",
    [
        np.zeros((6, 5)),
        np.kron(np.eye(2), np.ones((3, 3))),
        random_table(1, (4, 4)),
        np.ones((1, 1)),
    ],
)
@pytest.mark.parametrize("shape", [(2, 2), (16, 15)])
def test_degenerate_tables_stop_with_a_finite_objective(table, shape):
    for run in train(problem_of(table), shape, restarts=3, iterations=1000, seed=0):
        assert len(run.objectives) < 20
        assert np.isfinite(run.objectives).all()


def test_threads_and_empty_positions_change_nothing(monkeypatch):
    table = random_table(2)
    padded = np.full((80, 90), np.nan)
    padded[1::2, ::3] = table
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    plain = train(problem_of(table), (4, 3), restarts=4, iterations=20, seed=5)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    spread = train(problem_of(padded), (4, 3), restarts=4, iterations=20, seed=5)
    for one, other in zip(plain, spread, strict=True):
        assert one.objectives == other.objectives
        assert np.array_equal(one.row_clusters, other.row_clusters[1::2])
        assert np.array_equal(one.column_clusters, other.column_clusters[::3])
        assert (other.row_clusters[::2] == -1).all()
