from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.rows import Rows
from twinbeat.core.state import flatten, restore
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Arrivals
from twinbeat.models.embedded import EmbeddedModel, FittedVectors, PlacedVectors, VectorSettings
from twinbeat.models.vectors import tiers
from twinbeat.models.vectors.tiers import FittedTier, Tuning
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import rank

FITTED, SIZE = 3000, 3600
TAKEN = Rows.of_table(np.random.default_rng(3).integers(SIZE, size=(400, 6)), np.ones((400, 6)))
USERS = Histories(np.arange(400, dtype=np.int32), TAKEN, TAKEN.values, TAKEN.values > 0)


class Given(EmbeddedModel):
    name = "given"
    fit = None


def store_vectors(vectors, settings, seed):
    return FittedVectors(FittedTier.of(vectors, settings.exact_up_to, seed))


def clustered(seed):
    rng = np.random.default_rng(seed)
    vectors = rng.normal(size=(40, 16))[rng.integers(40, size=SIZE)] + rng.normal(
        0, 0.5, (SIZE, 16)
    )
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def placed(model, items, vectors, eligible):
    arrivals = Arrivals(SimpleNamespace(n_items=SIZE, histories=USERS), None, eligible)
    tier = model.place_vectors(np.int32(items), vectors[items], arrivals)
    return replace(model, placed=PlacedVectors(tier))


@pytest.fixture(autouse=True)
def small_scale(monkeypatch):
    """Or tables of this size would be read whole, and never settle."""
    monkeypatch.setattr(tiers, "LEAST_READ", 64)
    monkeypatch.setattr(tiers, "MOST_RECENT_BYTES", 10_000)


@pytest.fixture(params=[100, 3400, 20_000], ids=["approximate", "outgrown", "exact"])
def market(request):
    """Fitted, then refreshed twice: with new items, edited items, and most of them sold."""
    old, vectors = clustered(0), clustered(1)
    edited = np.arange(0, FITTED, 10)
    kept = np.setdiff1d(np.arange(FITTED), edited)
    vectors[kept] = old[kept]
    vectors[[7, 20, 3500]] = old[7] = 0
    eligible = np.random.default_rng(2).random(SIZE) < 0.4
    settings = VectorSettings(exact_up_to=request.param)
    model = Given(settings, "clicks", store_vectors(old[:FITTED], settings, seed=0))
    model = placed(model, np.arange(FITTED, 3300), old, np.ones(SIZE, bool))
    model = placed(model, np.append(edited, np.arange(FITTED, SIZE)), vectors, eligible)
    stored = model.vectors_of(np.arange(SIZE))
    half_a_step = np.abs(vectors).max(axis=1, keepdims=True) / 253 * (request.param < SIZE)
    assert (np.abs(stored - vectors) <= half_a_step).all()
    assert model.tiers.approximate == (request.param < SIZE)
    return model, stored, eligible


def lists_of(model, eligible, anchors):
    inventory = Inventory.of(eligible, np.arange(SIZE, dtype=np.int32), np.zeros(SIZE, np.float32))
    return rank(model, Query.about(anchors), inventory, 10)


def test_lists_are_the_nearest_live_vectors(market):
    model, vectors, eligible = market
    anchors = np.arange(1, SIZE, 18, dtype=np.int32)
    anchors = anchors[vectors[anchors].any(axis=1)]
    scores = np.where(eligible & vectors.any(axis=1), vectors[anchors] @ vectors.T, -9)
    scores[np.arange(len(anchors)), anchors] = -9
    found = lists_of(model, eligible, anchors).rows.columns.reshape(-1, 10)
    recall = np.mean(list(map(np.isin, np.argsort(-scores)[:, :10], found)))
    assert recall >= (0.99 if model.summary()["index"] == "approximate" else 1)
    assert model.index_recall(seed=1) >= 0.95
    assert eligible[model.propose(Query.about(anchors), 50).columns].all()


def test_a_filter_that_leaves_only_far_items_finds_the_nearest_of_them(market):
    model, vectors, eligible = market
    scores = vectors @ vectors[9]
    far = eligible & (scores < 0)
    expected = np.flatnonzero(far)[np.argsort(-scores[far])[:10]]
    np.testing.assert_array_equal(lists_of(model, far, np.int32([9])).rows.columns, expected)


def test_a_user_with_mixed_tastes_finds_the_nearest_vectors_too(market):
    model, vectors, eligible = market
    scores = np.where(eligible & vectors.any(axis=1), model.history_vectors(USERS) @ vectors.T, -9)
    found = model.propose(Query(USERS), 30).columns.reshape(-1, 30)
    assert np.mean(list(map(np.isin, np.argsort(-scores)[:, :30], found))) >= 0.96


def test_an_item_without_a_vector_neither_finds_nor_is_found(market):
    model, _, eligible = market
    assert lists_of(model, eligible, np.int32([7, 20, 3500])).filled.all()
    candidates = Rows.repeating(np.array([7, 20, 3500, SIZE + 5, 8]), np.zeros(5), 1)
    assert np.isnan(model.score(Query.about(np.int32([9])), candidates)).tolist() == [True] * 4 + [
        False
    ]


def test_a_stored_index_gives_the_same_lists(market, tmp_path):
    model, _, eligible = market
    write_bundle(tmp_path / "fitted", flatten(model.fitted))
    write_bundle(tmp_path / "placed", flatten(model.placed))
    mapped = replace(
        model,
        fitted=restore(model.Fitted, map_bundle(tmp_path / "fitted")),
        placed=restore(model.Placed, map_bundle(tmp_path / "placed")),
    )
    anchors = np.arange(50, dtype=np.int32)
    np.testing.assert_equal(lists_of(mapped, eligible, anchors), lists_of(model, eligible, anchors))


def test_a_history_is_the_weighted_mean_of_its_recent_items(market):
    model, vectors, _ = market
    items = np.arange(100, 130)
    cells = Rows.of_lengths(np.array([30, 0]), items, np.ones(30))
    histories = Histories(np.int32([0, -1]), cells, cells.values, np.ones(30, bool))
    expected = np.average(vectors[items[::-1][:20]], axis=0, weights=np.arange(1, 21) ** -0.5)
    np.testing.assert_allclose(
        model.history_vectors(histories), [expected, np.zeros(16)], atol=1e-6
    )


def test_a_poor_index_shows_in_its_recall():
    vectors = np.random.default_rng(0).normal(size=(SIZE, 32)).astype(np.float32)
    settings = VectorSettings(exact_up_to=100)
    model = Given(settings, "clicks", store_vectors(vectors, settings, seed=0))
    model = placed(model, np.arange(0), vectors, np.ones(SIZE, bool))
    assert model.index_recall(seed=1) > 0.95
    poor = model.placed.tier._replace(tuning=Tuning(item_slack=0))
    assert replace(model, placed=PlacedVectors(poor)).index_recall(1) < 0.5


def test_a_score_is_the_same_alone_in_a_batch_and_when_asked_for(market):
    model, _, _ = market
    anchors = np.arange(100, 140, dtype=np.int32)
    batch = model.propose(Query.about(anchors), 20)
    np.testing.assert_array_equal(model.score(Query.about(anchors), batch), batch.values)
    for row in range(len(anchors)):
        alone = model.propose(Query.about(anchors[row : row + 1]), 20)
        np.testing.assert_array_equal(np.sort(alone.values), np.sort(batch.values[batch.span(row)]))


def test_a_small_placement_keeps_the_large_arrays_and_the_tuning(market, monkeypatch):
    model, vectors, eligible = market
    monkeypatch.setattr(tiers, "MOST_RECENT_BYTES", 1 << 21)
    before, after = model.placed.tier, placed(model, [3599], vectors[::-1], eligible).placed.tier
    assert after.settled is before.settled
    assert after.reindexed is before.reindexed
    assert after.tuning[:2] == before.tuning[:2]
    assert after.tuning.changes_left == max(before.tuning.changes_left - 1, 0)
    assert sorted(after.items) == [*range(0, FITTED, 10), *range(FITTED, SIZE)]


def test_the_index_is_tuned_again_when_many_items_have_gone():
    settings, vectors = VectorSettings(exact_up_to=100), clustered(0)
    model = Given(settings, "clicks", store_vectors(vectors, settings, seed=0))
    for listed, left in ((SIZE, 900), (3500, 800), (2000, 500)):
        model = placed(model, [], vectors, np.arange(SIZE) < listed)
        assert model.placed.tier.tuning.changes_left == left


@pytest.mark.parametrize("exact_up_to", [100, 20_000])
def test_only_the_items_that_have_a_vector_take_room(exact_up_to):
    items, vectors = np.arange(SIZE, dtype=np.int32)[::-1] * 100, clustered(0)
    sparse = FittedTier.of(vectors, exact_up_to, 0, items)
    dense = FittedTier.of(vectors, exact_up_to, 0)
    np.testing.assert_array_equal(sparse.vectors_of(items), dense.vectors_of(np.arange(SIZE)))
    assert not sparse.vectors_of(np.int32([-1, 1, 100 * SIZE])).any()
    sizes = [sum(np.asarray(a).nbytes for a in flatten(t).values()) for t in (sparse, dense)]
    assert sizes[0] - sizes[1] < 100 * SIZE / 5
