import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests.models.c5 import reference
from tests.models.c5.reference import random_table
from tests.models.logs import assert_same_state
from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.data.catalogue import Catalogue
from twinbeat.data.dataset import Dataset
from twinbeat.data.events import Events
from twinbeat.data.query import Query
from twinbeat.models.c5 import cohorts
from twinbeat.models.c5.c5 import C5
from twinbeat.models.fitting import place

SHAPE = 4, 3
both_kinds = pytest.mark.parametrize("kind", ["ratings", "clicks"])


def dataset(table, kind):
    users, items = np.array(np.nonzero(~np.isnan(table)), np.int32, order="C")
    events = Events.of(users, items, value=table[users, items])
    return Dataset(kind, *table.shape, events, Catalogue.empty())


def refreshed(model, table):
    data = dataset(table, model.kind)
    return place(model, data, -1)


def trained(table, kind="ratings", **settings):
    usual = {"form": "published", "restarts": 8, "user_clusters": 4, "item_clusters": 3}
    settings = C5.Settings(**usual | settings)
    return refreshed(C5(settings, kind, C5.fit(dataset(table, kind), settings, 0)), table)


def predicted(model, table, users, items):
    histories = dataset(table, model.kind).histories.take(np.array(users))
    return model.predict(histories, np.array(items, np.int32))


def clusters(model):
    return model.placed.rows.clusters, model.placed.columns.clusters


def dense(table, kind):
    cells = {"ratings": table, "counts": np.log1p(table), "clicks": np.nan_to_num(table)}
    return cells[kind]


def assert_plain_means(model, table):
    cells = dense(table, model.kind)
    expected = reference.predictions(cells, *clusters(model), SHAPE)
    expected = expected.clip(np.nanmin(cells), np.nanmax(cells))
    values = predicted(model, table, *np.indices(table.shape).reshape(2, -1)).values
    assert values == pytest.approx(expected.ravel(), abs=1e-6)


@pytest.mark.parametrize("kind", ["ratings", "counts", "clicks"])
def test_predictions_and_block_means_equal_a_plain_calculation(kind):
    table = random_table(0, clicks=kind == "clicks")
    model = trained(table, kind)
    assert_plain_means(model, table)
    (rows, columns), summary = clusters(model), model.summary()
    for g, h in np.ndindex(SHAPE):
        block = dense(table, kind)[rows == g][:, columns == h]
        assert summary["block_means"][g][h] == pytest.approx(np.nanmean(block))
    assert summary["objective"] == min(map(min, summary["objectives"]))
    assert len(summary["objectives"]) == model.settings.restarts


@both_kinds
@pytest.mark.parametrize("seed", range(3))
def test_means_follow_additions_changes_and_removals(kind, seed):
    model = trained(random_table(seed, clicks=kind == "clicks"), kind, min_cells=9)
    later = random_table(seed + 10, (50, 40), density=0.25, clicks=kind == "clicks")
    model = refreshed(model, later)
    summary = model.summary()
    assert 0 < summary["users_placed"] + summary["items_placed"] < 20
    assert summary["items_placed"] + summary["items_transitional"] == 10
    assert np.array_equal(clusters(model)[0][:40], model.fitted.user_clusters)
    assert_plain_means(model, later)


@both_kinds
@pytest.mark.parametrize("axis", [0, 1])
def test_arrivals_join_the_cluster_of_least_error(kind, axis):
    table = random_table(3, (50, 50), clicks=kind == "clicks")
    model = refreshed(trained(table[:, :30] if axis else table[:30], kind), table)
    before = [side.copy() for side in clusters(model)]
    before[axis][30:] = SHAPE[axis]
    cells = dense(table, kind)
    terms = reference.interactions(cells, *before, SHAPE)
    errors = reference.errors(*((cells.T, terms.T) if axis else (cells, terms)), before[1 - axis])
    assert np.array_equal(clusters(model)[axis][30:], errors[30:].argmin(axis=1))


@both_kinds
def test_a_visitor_is_assigned_on_the_fly(kind):
    table = random_table(4, clicks=kind == "clicks")
    model, cells = trained(table, kind), dense(table, kind)
    rows, columns = clusters(model)
    terms = reference.interactions(cells, rows, columns, SHAPE)
    best = reference.errors(cells, terms, columns).argmin(axis=1)
    visitors = replace(dataset(table, kind).histories, users=np.full(40, UNKNOWN, np.int32))
    scores = model.score(Query(visitors), Rows.repeating(np.arange(30), np.zeros(30), 40))
    expected = reference.biases(cells) + terms[best][:, columns]
    assert scores == pytest.approx(expected.ravel(), abs=1e-6)


def test_a_new_item_goes_from_transitional_to_a_cluster():
    table = np.hstack([random_table(5), np.full((40, 1), np.nan)])
    model = trained(table)
    answer = predicted(model, table, [0, UNKNOWN, 0], [30, 30, 99])
    assert list(answer.sources) == ["c5:user-mean", "c5:global-mean", "c5:user-mean"]
    assert answer.values[:2] == pytest.approx([np.nanmean(table[0]), np.nanmean(table)])

    table[1:3, 30] = 0.7
    model = refreshed(model, table)
    answer = predicted(model, table, [0, UNKNOWN], [30, 30])
    assert list(answer.sources) == ["c5:both-means", "c5:item-mean"]
    assert answer.values[1] == pytest.approx(0.7)
    assert model.describe_item(30) == {"cluster": "transitional"}
    assert not len(model.propose(Query.about(np.array([30, 99], np.int32)), 5).columns)

    table[3, 30] = 0.2
    model = refreshed(model, table)
    assert model.describe_item(30)["cluster"] in range(3)
    assert predicted(model, table, [0], [30]).sources[0] == "c5"
    again = refreshed(model, table)
    assert_same_state(again.placed, model.placed)


def test_a_new_user_gets_item_means_on_a_tiny_table():
    table = np.array([[5, 1, 3, 2], [4, 2, 3, 4], [5, 2, np.nan, 1], [4, 1, 2, np.nan]])
    model = trained(table, user_clusters=16, item_clusters=15)
    answer = predicted(model, table, [UNKNOWN, 7], [0, 1])
    assert list(answer.values) == [4.5, 1.5]
    assert set(answer.sources) == {"c5:item-mean"}
    assert None in json.loads(json.dumps(model.summary(), allow_nan=False))["block_means"][-1]


@both_kinds
def test_a_snapshot_without_cells_is_placed_and_leaves_no_trace(kind):
    table = random_table(6, clicks=kind == "clicks")
    model = trained(table, kind)
    emptied = refreshed(model, np.full_like(table, np.nan))
    assert predicted(emptied, table * np.nan, [0], [0]).sources[0] == "c5:global-mean"
    assert not len(emptied.propose(Query(dataset(table, kind).histories), 5).columns)
    assert refreshed(emptied, table).summary() == model.summary()
    assert trained(table * np.nan, kind).summary()["objective"] == 0


@both_kinds
@pytest.mark.parametrize("largest", [4096, 6])
def test_proposals_are_the_best_scores(kind, largest, monkeypatch):
    monkeypatch.setattr(cohorts, "LARGEST_COHORT", largest)
    monkeypatch.setattr(cohorts, "BATCH", 4)
    table = random_table(7, clicks=kind == "clicks")
    model = trained(table, kind)
    for query in Query(dataset(table, kind).histories), Query.about(np.arange(30, dtype=np.int32)):
        everything = Rows.repeating(np.arange(30), np.zeros(30), len(query))
        scores = model.score(query, everything).reshape(-1, 30)
        proposed = model.propose(query, 4)
        assert np.array_equal(proposed.values, scores[proposed.owners, proposed.columns])
        for row, all_scores in enumerate(scores):
            best = np.sort(all_scores[~np.isnan(all_scores)])[-4:]
            assert np.array_equal(np.sort(proposed.values[proposed.span(row)])[-4:], best)
    items = clusters(model)[1]
    assert np.array_equal(items[proposed.owners], items[proposed.columns])
    assert 0 < proposed.lengths.max() < largest


def test_similar_items_share_profile_and_scale():
    taste = np.repeat([1.0, -1.0], 10)[:, None]
    table = taste * [1, 1, 1, -1, -1, -1] + [3, 6, 3.5, 3, 6, 5]
    model = trained(table, user_clusters=2, item_clusters=2)
    similar = model.propose(Query.about(np.array([0], np.int32)), 10)
    assert dict(zip(similar.columns, similar.values, strict=True)) == pytest.approx(
        {2: 1 / 1.5, 1: 1 / 4}, rel=1e-4
    )


def test_answering_needs_no_compiler():
    check = "import sys, twinbeat.models.c5.c5; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
