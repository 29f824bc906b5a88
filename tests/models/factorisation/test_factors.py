import numpy as np
import pytest

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import Rows
from twinbeat.models.factorisation.implicit_solver import factorise, fold_in, fold_in_columns

RIDGE = 3.0


def solved(weights, others):
    grams = np.einsum("rc,ci,cj->rij", 1 + weights, others, others) + RIDGE * np.eye(3)
    return np.linalg.solve(grams, (((1 + weights) * (weights > 0)) @ others)[..., None])[..., 0]


@pytest.mark.parametrize("seed", range(3))
def test_it_converges_to_what_dense_exact_sweeps_reach(seed):
    rng = np.random.default_rng(seed)
    alike = np.add.outer(np.arange(45), np.arange(30)) % 3 == 0
    weights = (rng.random((45, 30)) < 0.05 + 0.6 * alike) * rng.uniform(1, 5, (45, 30))
    columns = rng.standard_normal((30, 3))
    for _ in range(200):
        rows = solved(weights, columns)
        columns = solved(weights.T, rows)

    sparse = Rows.of_table(np.where(weights > 0, np.arange(30), -1), weights)
    factors = factorise(sparse, 30, 3, RIDGE, sweeps=200, seed=seed)
    folded = fold_in(sparse, factors.columns)
    np.testing.assert_allclose(folded @ factors.columns.T, rows @ columns.T, atol=1e-3)
    again = fold_in_columns(transpose(sparse, 30), folded, factors.whitener)
    np.testing.assert_allclose(again, factors.columns, atol=1e-3)


def test_positions_without_a_cell_change_nothing():
    held = np.random.default_rng(0).random((45, 30)) < 0.3
    dense = Rows.of_table(np.where(held, np.arange(30), -1), held)
    spread = Rows(np.repeat(dense.starts, 1000), dense.columns * 1000, dense.values)
    one, other = factorise(dense, 30, 4, RIDGE, 2, 0), factorise(spread, 30_000, 4, RIDGE, 2, 0)
    assert np.array_equal(other.positions, one.positions * 1000)
    assert np.array_equal(other.columns, one.columns)
