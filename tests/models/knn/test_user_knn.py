from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from tests.models.knn.reference import random_ratings, row_similarities
from tests.models.logs import assert_same_state, fitted, log, scores, two_tastes
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import UNKNOWN
from twinbeat.data.query import Query
from twinbeat.models.fitting import place

WIDTH = 30
RATINGS = random_ratings(1, 40, WIDTH, 0.5)
MEANS = np.nanmean(RATINGS, axis=1)
USERS, ITEMS = (side.astype(np.int32) for side in np.nonzero(np.isnan(RATINGS)))
PLAIN_PEARSON = {"similarity": "pearson", "shrinkage": 0}


def dataset(matrix, kind="ratings", days=None):
    users, items = np.nonzero(~np.isnan(matrix))
    data = log(users, items, days, matrix[users, items], kind)
    return replace(data, n_users=len(matrix), n_items=matrix.shape[1])


DATA = dataset(RATINGS)


def predicted(**settings):
    return fitted("user-knn", DATA, **settings).predict(DATA.histories.take(USERS), ITEMS).values


def by_hand(similarities, user, item, count, negative):
    weights = similarities[user] if negative else np.maximum(similarities[user], 0)
    raters = np.flatnonzero(~np.isnan(RATINGS[:, item]) & (weights != 0))
    top = sorted(raters, key=lambda rater: -weights[rater])[:count]
    shift = weights[top] @ (RATINGS[top, item] - MEANS[top]) / (np.abs(weights[top]).sum() or 1)
    return np.clip(MEANS[user] + shift, 0.5, 5)


@pytest.mark.parametrize("similarity", ["cosine", "adjusted-cosine", "pearson"])
@pytest.mark.parametrize(("shrinkage", "min_support"), [(0, 1), (10, 5)])
def test_values_agree_with_a_plain_calculation(similarity, shrinkage, min_support):
    settings = {"similarity": similarity, "shrinkage": shrinkage, "min_support": min_support}
    table = row_similarities(RATINGS, **settings)
    for count, negative in (5, True), (5, False), (100, True):
        expected = [
            by_hand(table, *pair, count, negative) for pair in zip(USERS, ITEMS, strict=True)
        ]
        found = predicted(neighbours=count, negative=negative, **settings)
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_an_opposite_taste_counts_in_reverse():
    data = dataset(np.array([[2, 3, 4, np.nan], [1, 2, 3, 4], [5, 4, 3, 2]]))
    model = fitted("user-knn", data, **PLAIN_PEARSON)
    mean, alike, opposite = model.working(data.histories.of_one(0), 3)
    assert (mean.contribution, alike.contribution, opposite.contribution) == (3, 0.75, 0.75)
    assert opposite.user == 2
    assert opposite.figures == {"similarity": -1, "mean": 3.5, "deviation": -1.5}


@pytest.mark.parametrize("min_support", [1, 5])
def test_positive_neighbours_give_what_surprise_gives(min_support):
    surprise, pandas = pytest.importorskip("surprise"), pytest.importorskip("pandas")
    events = pandas.DataFrame(
        {"u": DATA.events.user, "i": DATA.events.item, "r": DATA.events.value}
    )
    known = surprise.Dataset.load_from_df(events, surprise.Reader(rating_scale=(0.5, 5)))
    options = {"name": "pearson", "min_support": min_support}
    peer = surprise.KNNWithMeans(5, sim_options=options).fit(known.build_full_trainset())
    expected = np.array([peer.predict(*pair).est for pair in zip(USERS, ITEMS, strict=True)])
    found = predicted(neighbours=5, negative=False, min_support=min_support, **PLAIN_PEARSON)
    rated = DATA.item_counts[ITEMS] > 0
    np.testing.assert_allclose(found[rated], expected[rated], atol=1e-6)


def test_visitors_in_one_batch_are_each_scored_from_their_own_history():
    order = np.random.default_rng(0).permutation(len(USERS))
    visitors = replace(DATA.histories.take(USERS[order]), users=np.full_like(USERS, UNKNOWN))
    found = fitted("user-knn", DATA).predict(visitors, ITEMS[order]).values
    np.testing.assert_allclose(found, predicted()[order])


def test_sharing_histories_changes_no_value():
    model, (rows, items) = (
        fitted("user-knn", DATA),
        np.random.default_rng(0).integers(-1, 45, (2, 300)),
    )
    shared = model.predict(DATA.histories, items, rows)
    np.testing.assert_equal(shared, model.predict(DATA.histories.take(rows), items))


def test_strangers_get_labelled_means():
    histories = DATA.histories.take(np.array([0, UNKNOWN, UNKNOWN]))
    values, sources = fitted("user-knn", DATA).predict(histories, np.array([99, 2, UNKNOWN]))
    np.testing.assert_allclose(values, [MEANS[0], np.nanmean(RATINGS[:, 2]), np.nanmean(RATINGS)])
    assert list(sources) == [f"user-knn:{whose}-mean" for whose in ("user", "item", "global")]


@pytest.mark.parametrize("kind", ["clicks", "ratings", "counts"])
def test_lists_agree_with_numpy(kind):
    values = {"clicks": RATINGS * 0 + 1, "ratings": RATINGS, "counts": np.log1p(RATINGS)}[kind]
    liking = np.nan_to_num(values - MEANS[:, None] if kind == "ratings" else values)
    table = row_similarities(values, "adjusted-cosine" if kind == "ratings" else "cosine", 25)
    places = np.argsort(np.argsort(-table, axis=1, kind="stable"), axis=1)
    weights = np.where((places < 7) & (table > 0), table**3, 0)
    shares = liking / (liking**2).sum(axis=1, keepdims=True)
    data = dataset(RATINGS, kind)
    model = fitted("user-knn", data, neighbours=7)
    for query, expected in (data.histories, weights @ liking), (None, shares.T @ liking):
        found = np.nan_to_num(scores(model, query, WIDTH))
        np.testing.assert_allclose(found, np.maximum(expected, 0), 1e-4, 1e-6 * expected.max())


def test_lists_keep_to_a_planted_taste_and_prefer_recent_entries():
    data = log(*np.nonzero(two_tastes()))
    proposed = fitted("user-knn", data).propose(Query(data.histories), 5)
    assert (proposed.lengths == 5).all()
    assert (proposed.columns % 2 == proposed.owners % 2).all()
    data = log([0, 0, 0, 1], [1, 0, 2, 0], days=[0, 5, 9, 10])
    _, older, newer = scores(fitted("user-knn", data), data.histories.of_one(1), 3)[0]
    assert 0 < older < newer


def test_a_refresh_equals_a_refit_and_leaves_no_trace_of_removed_events():
    fewer = DATA.keeping(DATA.events.user % 3 > 0)
    for before, after in (fewer, DATA), (DATA, fewer):
        refreshed = place(fitted("user-knn", before), after, before.last_serial)
        assert refreshed.fitted is None
        assert_same_state(refreshed.placed, fitted("user-knn", after).placed)


def test_a_crawler_and_an_item_that_everyone_has_are_cut_to_their_last_entries():
    matrix = np.full((50, 20), np.nan)
    matrix[:, 0] = matrix[-1] = 1
    data = dataset(matrix, "clicks")
    model = fitted("user-knn", data, max_entries=4)
    assert [term.user for term in model.working(data.histories.of_one(0), 0)[1:]] == [
        46,
        47,
        48,
        49,
    ]
    assert sorted(model.propose(Query(data.histories.of_one(0)), 99).columns) == [0, 16, 17, 18, 19]


def test_a_long_history_is_compared_by_its_newest_items():
    data = log([0, 0, 0, 1, 2, 3, 1, 2, 3], [0, 1, 2, 0, 1, 2, 3, 4, 5])
    model = fitted("user-knn", data, max_reads=5)
    assert sorted(model.propose(Query(data.histories.of_one(0)), 99).columns) == [1, 2, 4, 5]


@pytest.mark.parametrize("name", ["user-knn", "item-knn"])
def test_clicks_refuse_a_similarity_that_needs_values(name):
    with pytest.raises(SettingsError, match="needs ratings or counts"):
        fitted(name, dataset(RATINGS, "clicks"), similarity="pearson")


def test_threads_share_a_model():
    model = fitted("user-knn", DATA)
    expected = model.propose(Query(DATA.histories), 5)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda _: model.propose(Query(DATA.histories), 5), range(100)):
            assert all(map(np.array_equal, found, expected))
