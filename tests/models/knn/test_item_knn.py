from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.models.knn.reference import dense, positive_cosines, random_ratings, row_similarities
from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.rows import UNKNOWN, Rows
from twinbeat.core.state import flatten, restore
from twinbeat.data.dataset import Dataset
from twinbeat.data.events import Events
from twinbeat.data.query import Query
from twinbeat.models.fitting import place
from twinbeat.models.knn.item_knn import ItemKnn
from twinbeat.models.linked import PlacedLinks

KINDS = ["clicks", "ratings", "counts"]
WIDTH = 30
RATINGS = random_ratings(0, 70, WIDTH, 0.4)
ITEMS = np.arange(WIDTH, dtype=np.int32)


def dataset(matrix, kind="ratings"):
    users, items = (side.astype(np.int32) for side in np.nonzero(~np.isnan(matrix)))
    events = Events.of(users, items, time=np.arange(len(users)) * 1.0, value=matrix[users, items])
    return Dataset(kind, *matrix.shape, events, catalogue=None)


def fitted(data, **settings):
    settings = ItemKnn.Settings(**settings)
    return ItemKnn(settings, data.kind, ItemKnn.fit(data, settings, seed=0), PlacedLinks())


def placed(model, data):
    return place(model, data, -1)


def table(model, width=WIDTH):
    return dense(model.propose(Query.about(np.arange(width, dtype=np.int32)), width), width)


def strengths(kind):
    centred = RATINGS - np.nanmean(RATINGS, axis=1, keepdims=True)
    return {"clicks": RATINGS * 0 + 1, "ratings": centred, "counts": np.log1p(RATINGS)}[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_similarities_and_scores_agree_with_numpy(kind):
    data = dataset(RATINGS, kind)
    model = fitted(data)
    similarities = positive_cosines(strengths(kind), 25)
    np.testing.assert_allclose(table(model), similarities, atol=1e-6)
    expected = np.maximum(np.nan_to_num(strengths(kind)) @ similarities, 0)
    proposed = dense(model.propose(Query(data.histories), 10**12), WIDTH)
    np.testing.assert_allclose(proposed, expected, atol=1e-5)
    scores = model.score(Query(data.histories), Rows.repeating(ITEMS, ITEMS, data.n_users))
    np.testing.assert_array_equal(scores, np.where(proposed > 0, proposed, np.nan).ravel())
    best = dense(model.propose(Query(data.histories), 3), WIDTH)
    assert (best > 0).sum(axis=1).max() == 3
    assert np.array_equal(np.sort(best)[:, -3:], np.sort(proposed)[:, -3:])


def test_values_are_weighted_means_of_the_rated_neighbours():
    data = dataset(RATINGS)
    model = fitted(data, neighbours=4)
    users, items = np.divmod(np.arange(RATINGS.size, dtype=np.int32), WIDTH)
    values, sources = model.predict(data.histories.take(users), items)
    weight = ~np.isnan(RATINGS) @ table(model).T
    means = np.nan_to_num(RATINGS) @ table(model).T / np.where(weight, weight, 1)
    expected = np.where(weight, means, np.nanmean(RATINGS, axis=1, keepdims=True))
    np.testing.assert_allclose(values, expected.ravel(), rtol=1e-6)
    assert list(sources) == list(np.where(weight, "item-knn", "item-knn:user-mean").ravel())


def test_strangers_get_labelled_means():
    data = dataset(RATINGS)
    histories = data.histories.take(np.array([0, UNKNOWN, UNKNOWN]))
    values, sources = fitted(data).predict(histories, np.array([99, 2, UNKNOWN], np.int32))
    np.testing.assert_allclose(
        values, [np.nanmean(x) for x in (RATINGS[0], RATINGS[:, 2], RATINGS)]
    )
    assert list(sources) == ["item-knn:user-mean", "item-knn:item-mean", "item-knn:global-mean"]


def test_one_shared_rater_counts_for_less_than_four_hundred():
    matrix = np.full((401, 4), np.nan)
    matrix[0] = [5, 5, np.nan, 1]
    matrix[1:] = [5, np.nan, 5, 1]
    matrix[1:40, 2] = 1
    _, with_b, with_c, _ = table(fitted(dataset(matrix)), 4)[0]
    assert 0 < with_b <= 1 / 26 < with_c


@pytest.mark.parametrize("ratings", [[4], [0.1, 0.1, 0.1], [0, 0, 0]])
def test_flat_ratings_say_nothing_and_stay_finite(ratings):
    flat = np.pad(np.array(ratings, float), (0, WIDTH - len(ratings)), constant_values=np.nan)
    data = dataset(np.vstack([flat, RATINGS]))
    model, history = fitted(data), data.histories.take(np.array([0]))
    assert np.isfinite(table(model)).all()
    assert len(model.propose(Query(history), 10).columns) == 0
    assert model.predict(history, ITEMS[-1:]).values == pytest.approx(ratings[0])


def test_evidence_names_the_strongest_contributions_first():
    data = dataset(RATINGS)
    model, items = fitted(data), np.array([7, 99, *ITEMS], np.int32)
    evidence = model.evidence(data.histories.take(np.array([5])), items)
    shares = np.maximum(np.nan_to_num(strengths("ratings"))[5] * table(model).T, 0)
    expected = [shares[7], np.zeros(WIDTH), *shares]
    np.testing.assert_allclose(dense(evidence, WIDTH), expected, atol=1e-6)
    assert evidence.lengths.max() > 2
    assert (np.diff(evidence.values)[np.diff(evidence.owners) == 0] <= 0).all()


def test_an_anonymous_visit_counts_as_a_user_would():
    data = dataset(RATINGS, "clicks")
    users = data.events.user
    events = replace(data.events, user=np.where(users % 2, users, UNKNOWN), session=users)
    np.testing.assert_allclose(table(fitted(replace(data, log=events))), table(fitted(data)))


def test_a_crawler_links_only_its_newest_items():
    model = fitted(dataset(np.ones((1, WIDTH)), "clicks"), max_history=3)
    assert np.flatnonzero(table(model).any(axis=1)).tolist() == [27, 28, 29]


@pytest.mark.parametrize("kind", KINDS)
def test_new_items_get_the_links_that_a_refit_would_give_them(kind):
    data, new = dataset(RATINGS, kind), np.isin(ITEMS, [4, 28, 29])
    before = replace(data.keeping(~new[data.events.item]), n_items=28)
    old = fitted(before)
    assert np.isfinite(old.propose(Query(data.histories), 5).values).all()
    model = placed(old, data)
    expected = np.where(new | new[:, None], table(fitted(data)), table(old))
    np.testing.assert_allclose(table(model), expected, atol=1e-6)
    scores = np.maximum(np.nan_to_num(strengths(kind)) @ expected, 0)
    np.testing.assert_allclose(
        dense(model.propose(Query(data.histories), 99), WIDTH), scores, atol=1e-5
    )
    assert model.summary()["placed_links"] == np.count_nonzero(expected[new | new[:, None]])
    assert not len(placed(model, before).placed.links.columns)


def test_a_flood_of_new_items_at_most_doubles_an_old_row():
    data = dataset(RATINGS, "clicks")
    model = placed(fitted(data.keeping(data.events.item < 3), neighbours=2), data)
    assert model.links_of(ITEMS).lengths.max() <= 4


def test_threads_share_a_memory_mapped_model(tmp_path):
    data = dataset(RATINGS)
    model = fitted(data)
    write_bundle(tmp_path / "fitted", flatten(model.fitted))
    mapped = replace(model, fitted=restore(model.Fitted, map_bundle(tmp_path / "fitted")))
    expected = model.propose(Query(data.histories), 5)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: mapped.propose(Query(data.histories), 5), range(200)):
            assert all(map(np.array_equal, found, expected))


@pytest.mark.parametrize("similarity", ["cosine", "adjusted-cosine", "pearson"])
@pytest.mark.parametrize(("shrinkage", "min_support"), [(0, 1), (10, 6)])
def test_each_similarity_agrees_with_a_plain_calculation(similarity, shrinkage, min_support):
    settings = {"similarity": similarity, "shrinkage": shrinkage, "min_support": min_support}
    values = strengths("ratings") if similarity == "adjusted-cosine" else RATINGS
    plain = row_similarities(values.T, similarity.removeprefix("adjusted-"), shrinkage, min_support)
    data = dataset(RATINGS)
    np.testing.assert_allclose(table(fitted(data, **settings)), np.maximum(plain, 0), atol=1e-6)
    late = placed(fitted(data.keeping(data.events.item != 4), **settings), data)
    np.testing.assert_allclose(table(late)[4], np.maximum(plain[4], 0), atol=1e-6)
