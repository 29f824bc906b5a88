import numpy as np
import pytest

from tests.models.c5.reference import random_table, sparse
from tests.models.factorisation.planted import low_rank
from twinbeat.models.factorisation import biases, ridge
from twinbeat.models.factorisation.biases import Biases
from twinbeat.models.factorisation.holdout import Holdout
from twinbeat.models.factorisation.ridge import Penalty, solve


@pytest.mark.parametrize("seed", range(4))
def test_solve_equals_the_normal_equations(seed, monkeypatch):
    monkeypatch.setattr(ridge, "ROWS_A_JOB", 7)
    table = random_table(seed)
    table[5] = np.nan
    others = np.random.default_rng(seed).normal(size=(30, 8)).astype(np.float32)
    vectors = solve(sparse(table), others, Penalty(factors=0.5, typical=4.0, bias=2.0))
    for row, vector in zip(table, vectors, strict=True):
        has = ~np.isnan(row)
        design = np.column_stack([others[has, :-1], np.ones(has.sum())])
        penalty = np.diag([0.5 * np.sqrt(has.sum() + 4)] * 7 + [2])
        target = design.T @ (row[has] - others[has, -1])
        assert vector == pytest.approx(
            np.linalg.solve(design.T @ design + penalty, target), abs=1e-3
        )


@pytest.mark.parametrize("seed", range(3))
def test_a_holdout_parts_the_cells_and_empties_no_row_or_column(seed):
    table = random_table(seed, (400, 300), density=0.004)
    kept, rows, columns, values = Holdout.of(sparse(table), seed)
    assert len(values) > 30
    assert np.array_equal(table[rows, columns], values)
    table[rows, columns] = np.nan
    assert all(map(np.array_equal, kept, sparse(table)))
    assert kept.lengths.all() and len(set(kept.columns)) == 300


def test_biases_equal_a_dense_calculation():
    table = random_table(0, density=0.2)
    centred, has = table - np.nanmean(table), ~np.isnan(table)
    bands, columns = np.floor(np.log2(has.sum(axis=0))), np.zeros(30)
    for _ in range(biases.ROUNDS):
        rows = np.nansum(centred - columns, axis=1) / (has.sum(axis=1) + 2)
        left = centred - rows[:, None]
        priors = [np.nansum(left[:, bands == b]) / (has[:, bands == b].sum() + 100) for b in bands]
        columns = (np.nansum(left, axis=0) + 5 * np.array(priors)) / (has.sum(axis=0) + 5)
    found = Biases.of(sparse(table), 30, np.array([2.0, 5.0]))
    assert found.rows == pytest.approx(rows)
    assert found.columns == pytest.approx(columns)


def test_only_biases_that_are_noise_are_shrunk_hard():
    table = low_rank(0, density=0.05, taste=0)[0]
    noise = np.random.default_rng(1).normal(size=table.shape)
    table = table * 0 + noise + np.arange(300)[:, None] % 7
    rows, columns = Biases.tuned(Holdout.of(sparse(table), 0), 200).strengths
    assert rows <= 1 and columns >= 20
