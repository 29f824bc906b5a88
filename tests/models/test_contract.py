"""What every model in the registry must do. A new model inherits these by being registered."""

import os
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import END, MARKET, listed
from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.rows import Rows
from twinbeat.data.query import Anchors
from twinbeat.demo.marketplace import generate
from twinbeat.models.registry import REGISTRY, model_class
from twinbeat.pipeline import exports
from twinbeat.pipeline.fitting import fit_model, place
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.training.model_gate import measure_model
from twinbeat.ranking.lists import rank

ITEMS = MARKET.items.drop("expires")
RATINGS = MARKET.events.with_columns(
    value=np.random.default_rng(0).integers(1, 6, len(MARKET.events))
)
USER, ITEM = RATINGS["user"].mode().min(), RATINGS["item"].mode().min()


@pytest.fixture(params=REGISTRY)
def name(request):
    return request.param


@pytest.fixture(params=["clicks", "ratings", "counts"])
def kind(request, name):
    if request.param == "clicks" and "values" in model_class(name).needs:
        pytest.skip("this model needs values")
    return request.param


@cache
def fitted(name, kind="ratings"):
    return twinbeat.fit(name, RATINGS, ITEMS, kind)


def fit_on(name, data):
    return fit_model(name, data, model_class(name).Settings(), seed=0)


def queries(recommender):
    users = recommender.lookups.histories.take(np.array([0, 1, 2, 3, -1]))
    return users, Anchors(np.arange(0, 200, 23, dtype=np.int32))


def same_arrays(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[k], other[k]) for k in one)


def test_passes_its_gate_and_keeps_the_list_promises(name, kind):
    recommender = fitted(name, kind)
    measures = measure_model(recommender.models[name], from_frames(RATINGS, ITEMS, kind).data, 0)
    assert measures["non_finite_parameters"] == measures["non_finite_scores"] == 0
    assert measures["distinct_scores"] > 2

    taken = set(RATINGS.filter(user=USER)["item"])
    for ask, barred in (
        (lambda k: recommender.recommend(USER, k), taken),
        (lambda k: recommender.similar(ITEM, k), {ITEM}),
    ):
        everything = ask(1000)
        assert sorted(listed(everything)) == sorted(set(ITEMS["item"]) - barred)
        assert all(np.isfinite(r["score"]) and r["source"] for r in everything["results"])
        for k in (5, 10, 30):
            assert ask(k)["results"] == everything["results"][:k]


def test_score_agrees_with_propose(name, kind):
    recommender = fitted(name, kind)
    model = recommender.models[name]
    for query in queries(recommender):
        proposed = model.propose(query, 20)
        np.testing.assert_allclose(model.score(query, proposed), proposed.values, 1e-4, 1e-5)


def test_a_batch_gives_what_single_questions_give(name):
    recommender = fitted(name)
    table = pl.concat(exports.for_you(recommender, 5))
    for user in table["user"].unique(maintain_order=True).head(10):
        assert table.filter(user=user)["item"].to_list() == listed(recommender.recommend(user, 5))


def test_an_unknown_user_is_never_row_zero(name):
    events = RATINGS.with_columns(user=100 + pl.col("user").rank("dense") % 10)
    recommender = twinbeat.fit(name, events, ITEMS, "ratings")
    answer = recommender.recommend(0)
    assert {result["source"] for result in answer["results"]} == {"popular"}
    assert listed(answer) == listed(twinbeat.fit("popular", events, ITEMS, "ratings").recommend(0))
    assert (
        recommender.recommend(100) == recommender.recommend("100") == recommender.recommend(100.0)
    )


def test_an_unknown_item_is_not_found(name):
    with pytest.raises(twinbeat.NotFoundError, match="'ad-0' not found"):
        fitted(name).similar("ad-0")


@pytest.mark.parametrize("values", [[4], [3, 3, 3], [0, 0, 0]])
def test_users_without_spread_get_finite_scores_and_keep_their_exclusions(name, values):
    flat = RATINGS.unique("item", maintain_order=True).head(len(values))
    flat = flat.with_columns(user=pl.lit("flat"), value=pl.Series(values))
    recommender = twinbeat.fit(name, pl.concat([RATINGS, flat]), ITEMS, "ratings")
    answer = recommender.recommend("flat", 1000)
    assert set(listed(answer)) == set(ITEMS["item"]) - set(flat["item"])
    assert np.isfinite([result["score"] for result in answer["results"]]).all()
    if model_class(name).predicts_values:
        assert np.isfinite(recommender.predict("flat", ITEM)["value"])


def test_five_items_give_four_neighbours(name):
    five = ITEMS.filter(pl.col("item").is_in(RATINGS["item"].unique().sort().head(5).implode()))
    recommender = twinbeat.fit(
        name, RATINGS.join(five, "item", "semi").with_columns(value=4), five, "ratings"
    )
    first, *others = five["item"]
    assert sorted(listed(recommender.similar(first, 10))) == sorted(others)


def test_a_narrow_filter_gives_exactly_what_it_leaves(name):
    recommender = fitted(name)
    allowed = np.isin(np.arange(200), [17, 90, 151])
    inventory = recommender.lookups.inventory.only(allowed)
    lists = rank(recommender.models[name], Anchors(np.array([3], np.int32)), inventory, 10)
    assert sorted(lists.rows.columns) == [17, 90, 151]


def test_pages_and_exclusions_follow_the_one_list(name):
    recommender = fitted(name)
    for ask in partial(recommender.recommend, USER), partial(recommender.similar, ITEM):
        pages = [result for offset in (0, 10, 20) for result in ask(offset=offset)["results"]]
        assert pages == ask(30)["results"]
        five = listed(ask(5))
        assert len(set(listed(ask(exclude=[*five, "unknown"]))) - set(five)) == 10


def test_stored_arrays_give_the_same_lists(name, tmp_path):
    recommender = fitted(name)
    model = recommender.models[name]
    write_bundle(tmp_path / "fitted", model.fitted)
    write_bundle(tmp_path / "placed", model.placed)
    settings = model.Settings.model_validate(model.settings.model_dump(mode="json"))
    arrays = map_bundle(tmp_path / "fitted"), map_bundle(tmp_path / "placed")
    reopened = replace(
        recommender, models={name: type(model)(settings, model.kind, *arrays, model.peers)}
    )
    assert reopened.similar(ITEM, 20) == recommender.similar(ITEM, 20)
    assert reopened.recommend(USER, 20) == recommender.recommend(USER, 20)


@pytest.mark.parametrize("count", [0, 1, 100])
def test_new_arrivals_are_placed_without_touching_the_fit(name, count):
    before = from_frames(RATINGS, ITEMS, "ratings").data
    model = fit_on(name, before)
    frozen = {key: array.copy() for key, array in model.fitted.items()}
    ids = pl.Series([f"aa-{number}" for number in range(count)], dtype=pl.String)
    new_items = ITEMS.head(count).with_columns(item=ids, category=pl.lit("never seen"))
    new_events = RATINGS.tail(count).with_columns(
        item=ids, user=pl.lit("newcomer"), time=pl.col("time") + pl.duration(days=400)
    )
    events, items = pl.concat([RATINGS, new_events]), pl.concat([ITEMS, new_items])
    after = from_frames(events, items, "ratings").data

    model = place(model, after, before.last_serial)

    assert same_arrays(model.fitted, frozen)
    everything = np.arange(after.n_items, dtype=np.int32)
    for query in (Anchors(everything[-3:]), after.histories.take(np.array([after.n_users - 1]))):
        assert np.isfinite(model.propose(query, 50).values).all()
        candidates = Rows.repeating(everything, everything, len(query))
        assert not np.isinf(model.score(query, candidates)).any()


def test_events_after_the_cut_off_change_nothing(name):
    cutoff = RATINGS["time"][3000]
    later = pl.col("time") > cutoff
    changed = RATINGS.with_columns(
        item=pl.when(later).then("other-" + pl.col("item")).otherwise("item"),
        user=pl.when(later).then("other-" + pl.col("user")).otherwise("user"),
    )
    seconds = cutoff.replace(tzinfo=END.tzinfo).timestamp()
    one, other = (
        fit_on(name, from_frames(events, ITEMS, "ratings").data.until(seconds))
        for events in (RATINGS, changed)
    )
    histories = from_frames(RATINGS, ITEMS, "ratings").data.until(seconds).histories
    items = np.arange(200, dtype=np.int32)
    for query in (histories.take(np.arange(20)), Anchors(items[:20])):
        candidates = Rows.repeating(items, items, 20)
        np.testing.assert_allclose(
            one.score(query, candidates), other.score(query, candidates), 1e-5, 1e-6
        )


def test_many_users_by_many_items_need_no_dense_array(name):
    market = generate(events=60_000, users=150_000, items=10_000, end=END)
    events = market.events.with_columns(value=pl.int_range(pl.len()) % 5)
    data = from_frames(events, market.items, "ratings").data
    data = replace(data, n_users=150_000)
    tracemalloc.start()
    model = fit_on(name, data)
    model.propose(data.histories.take(np.arange(exports.BATCH)), 150)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150_000 * 10_000 / 2


DIGESTS = """
from tests.models.test_contract import REGISTRY, fitted
from twinbeat.core.bundles import digest_of
for name in REGISTRY:
    print(name, [digest_of(array) for array in fitted(name).models[name].fitted.values()])
"""


def test_fresh_processes_fit_the_same_models_on_any_number_of_threads():
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", DIGESTS],
            env=os.environ | {"PYTHONHASHSEED": number, "NUMBA_NUM_THREADS": number},
            text=True,
        ).splitlines()
        for number in ("1", "3")
    ]
    assert len(outputs[0]) == len(REGISTRY)
    assert outputs[0] == outputs[1]
