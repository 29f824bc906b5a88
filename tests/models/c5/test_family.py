from dataclasses import replace
from itertools import islice, product

import numpy as np
import pytest

from tests.models.c5 import reference
from tests.models.c5.reference import random_table, sparse
from tests.models.c5.test_c5 import clusters, dataset, dense, predicted, refreshed, trained
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.data.query import Query
from twinbeat.models.c5.family import Member
from twinbeat.models.c5.family_problem import FamilyProblem
from twinbeat.models.c5.reassignment import Clustering, descend

MEMBERS = list(product(["C2", "C5", "C6"], ["squared", "i-divergence"]))
every_member = pytest.mark.parametrize(("basis", "loss"), MEMBERS)
every_form = pytest.mark.parametrize(
    ("kind", "form"), [("ratings", "published"), ("ratings", "shrunk"), ("clicks", "published")]
)


def strength(form, loss):
    return 5 if form == "shrunk" else 0.01 * (loss == "i-divergence")


def planted(seed, basis, loss):
    """Structure of the basis's own kind. To C6, plain blocks need only one side clustered."""
    random = np.random.default_rng(seed)
    rows, columns = np.arange(120) % 4, np.arange(90) % 3
    levels = np.array([[1.0, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 0]])[rows][:, columns]
    if basis != "C2":
        levels += random.normal(0, 0.2, (120, 1)) + random.normal(0, 0.2, 90)
    if basis == "C6":
        levels = random.normal(0, 0.2, (120, 3))[:, columns] + random.normal(0, 0.3, (4, 90))[rows]
    clean = 3 * np.exp(levels) if loss == "i-divergence" else 3 + 2 * levels
    table = np.abs(clean + random.normal(0, 0.1, clean.shape))
    return np.where(random.random(table.shape) < 0.8, table, np.nan), clean, rows, columns


def alike(one, other):
    return np.array_equal(one[:, None] == one, other[:, None] == other)


@every_member
@every_form
@pytest.mark.parametrize("seed", range(2))
def test_every_iteration_agrees_with_the_plain_reference(basis, loss, kind, form, seed):
    table, random = random_table(seed, clicks=kind == "clicks"), np.random.default_rng(seed)
    member = Member(basis, loss, form == "shrunk")
    problem = FamilyProblem.of(sparse(table), 30, kind == "clicks", member)
    rows, columns = (random.integers(k, size=n, dtype=np.int32) for n, k in [(40, 3), (30, 2)])
    start = Clustering(problem.rows, rows, 3), Clustering(problem.columns, columns, 2)
    found = descend(problem, *start, iterations=3).objectives
    expected = reference.family_objectives(
        dense(table, kind), rows, columns, (3, 2), basis, loss, strength(form, loss)
    )
    assert found == pytest.approx(list(islice(expected, len(found))), rel=1e-6)


@every_member
@every_form
def test_predictions_equal_the_plain_reference(basis, loss, kind, form):
    if (basis, loss, form) == ("C5", "squared", "shrunk"):
        form = "published"  # The shrunk form has tests of its own.
    table = random_table(1, density=0.15, clicks=kind == "clicks")
    model, cells = trained(table, kind, basis=basis, loss=loss, form=form), dense(table, kind)
    formula = reference.family(cells, *clusters(model), basis, loss, strength(form, loss))
    expected = reference.family_table(formula, *clusters(model))
    values = predicted(model, table, *np.indices(table.shape).reshape(2, -1)).values
    assert values == pytest.approx(expected.clip(np.nanmin(cells), np.nanmax(cells)).ravel())


@every_member
@pytest.mark.parametrize("form", ["published", "shrunk"])
@pytest.mark.parametrize("seed", range(3))
def test_planted_clusters_are_found_and_arrivals_join_them(basis, loss, form, seed):
    table, clean, rows, columns = planted(seed, basis, loss)
    model = trained(table[:100, :75], basis=basis, loss=loss, form=form, restarts=16)
    model = refreshed(model, table)
    assert alike(clusters(model)[0], rows)
    assert alike(clusters(model)[1], columns)
    visitors = replace(dataset(table, "ratings").histories, users=np.full(120, UNKNOWN, np.int32))
    answer = model.predict(visitors, np.full(120, 89, np.int32))
    assert set(answer.sources) == {"c5"}
    assert np.abs(answer.values / clean[:, 89] - 1).mean() < 0.1
    similar = model.propose(Query.about(np.array([89], np.int32)), 5)
    assert set(columns[similar.columns]) == {columns[89]}


@every_member
@every_form
def test_lists_hold_the_best_scores_and_the_working_adds_up(basis, loss, kind, form):
    table = random_table(2, clicks=kind == "clicks")
    table[2:, 29] = table[39, 2:] = np.nan
    model = trained(table[:39, :29], kind, basis=basis, loss=loss, form=form)
    model, histories = refreshed(model, table), dataset(table, kind).histories
    scores = model.score(Query(histories), Rows.repeating(np.arange(30), np.zeros(30), 40)).reshape(
        40, 30
    )
    proposed = model.propose(Query(histories), 4)
    for row in np.flatnonzero(histories.cells.lengths):
        best = np.sort(scores[row][~np.isnan(scores[row])])[-4:]
        assert np.array_equal(np.sort(proposed.values[proposed.span(row)])[-4:], best)
    for user, item in product([0, 5, 39, UNKNOWN], [0, 7, 29, 99, UNKNOWN]):
        lines = model.working(histories.take(np.array([user])), item)
        value = predicted(model, table, [user], [item]).values[0]
        assert sum(line.contribution for line in lines) == pytest.approx(value, abs=1e-12)


def test_the_working_shows_the_five_means_and_any_clipping():
    table = random_table(3).round()
    model, histories = trained(table), dataset(table, "ratings").histories
    (rows, columns), clipped = clusters(model), 0
    for u, v in product(range(8), range(30)):
        lines = model.working(histories.take(np.array([u])), v)
        g, h = rows == rows[u], columns == columns[v]
        parts = table[g][:, h], table[u], table[:, v], -table[g], -table[:, h]
        means = [np.nanmean(part) for part in parts]
        assert [line.contribution for line in lines[:5]] == pytest.approx(means)
        assert sum(line.contribution for line in lines) == pytest.approx(np.clip(sum(means), 0, 1))
        clipped += lines[-1].label.startswith("clipped")
    assert clipped


@every_member
@pytest.mark.parametrize("kind", ["ratings", "clicks"])
@pytest.mark.parametrize(
    "table", [np.zeros((6, 5)), np.kron(np.eye(2), np.ones((3, 3))), np.full((2, 2), np.nan)]
)
def test_zeros_and_empty_tables_give_finite_answers(basis, loss, kind, table):
    model = trained(table, kind, basis=basis, loss=loss, user_clusters=16)
    assert np.isfinite(np.concatenate(model.fitted.objectives)).all()
    assert np.isfinite(predicted(model, table, [0, 1, UNKNOWN], [0, 9, 1]).values).all()
    assert np.isfinite(model.propose(Query(dataset(table, kind).histories), 3).values).all()


def test_i_divergence_refuses_negative_values():
    table = random_table(4)
    model = trained(table, loss="i-divergence")
    with pytest.raises(SettingsError, match="0 or more"):
        refreshed(model, table - 1)
    with pytest.raises(SettingsError, match='loss = "squared"'):
        model.fit(dataset(table - 1, "ratings"), model.settings, 0)
