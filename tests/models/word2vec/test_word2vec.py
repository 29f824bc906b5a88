from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import listed
from twinbeat.core.errors import SettingsError
from twinbeat.data.query import Query
from twinbeat.models.fitting import fit_model, place
from twinbeat.models.word2vec.word2vec import Word2vec, Word2vecSettings
from twinbeat.pipeline.frames import from_frames

AISLES = [
    [f"{visit % 8}-{item}" for item in np.random.default_rng(visit).permutation(10)[:5]]
    for visit in range(800)
]


def log(visits):
    rows = [(f"{n:05}", f"{n:05}", item) for n, visit in enumerate(visits) for item in visit]
    return pl.DataFrame(rows, ["user", "session", "item"], orient="row")


def data_of(visits):
    return from_frames(log(visits), None, "clicks").data


def vector(model, visits, item):
    position = data_of(visits).events.item[log(visits)["item"].index_of(item)]
    return model.vectors_of(np.array([position]))[0]


def refreshed(model, before, after):
    return place(model, data_of(after), data_of(before).last_serial)


@pytest.fixture(scope="module")
def model():
    return fit_model(Word2vec, data_of(AISLES), Word2vecSettings(), 0)


@pytest.mark.parametrize("method", ["cbow", "skip-gram"])
def test_finds_planted_aisles(method):
    recommender = twinbeat.fit("word2vec", log(AISLES), method=method)
    for aisle in range(8):
        assert {item[0] for item in listed(recommender.similar(f"{aisle}-0", 9))} == {str(aisle)}
    (losses,) = recommender.models["word2vec"].summary()["objectives"]
    assert losses[-1] < 0.8 * losses[0]


def test_padding_the_id_map_changes_nothing(model):
    data = data_of(AISLES)
    spread = replace(data, n_items=500, log=replace(data.events, item=3 * data.events.item))
    vectors = Word2vec.fit(spread, Word2vecSettings(), 0).tier.vectors_of(np.arange(500))
    assert np.array_equal(vectors[:240:3], model.vectors_of(np.arange(80)))
    assert vectors.any(axis=1).sum() == 80


def test_the_end_of_a_long_session_is_trained_and_a_lone_item_is_not():
    visits = [[*(str(n % 50) for n in range(11_999)), "last"], ["lone"]]
    recommender = twinbeat.fit("word2vec", log(visits))
    results = recommender.similar("48", 100)["results"]
    sources = {result["item"]: result["source"] for result in results}
    assert sources["last"] == "word2vec" != sources["lone"]
    assert {"47", "48"} & set(listed(recommender.similar("last", 5)))


def test_a_four_by_four_table():
    events = log([list("abcd"), list("abdc"), list("bacd"), list("dcba")]).drop("session")
    results = twinbeat.fit("word2vec", events).similar("a")["results"]
    assert sorted((r["item"], r["source"]) for r in results) == [(i, "word2vec") for i in "bcd"]


def test_a_pause_that_leaves_no_visit_is_refused():
    events = (
        log([list("abc")])
        .drop("session")
        .with_columns(time=pl.from_epoch(pl.Series([0, 600, 1200])))
    )
    with pytest.raises(SettingsError, match="pause_minutes"):
        twinbeat.fit("word2vec", events, pause_minutes=5)


def test_a_new_item_is_the_weighted_mean_of_its_context(model):
    visits = [*AISLES, ["1-0", "1-1", "1-2", "new", "newer", "1-3"], ["2-0"]]
    placed = refreshed(model, AISLES, visits)
    context = np.array([vector(model, visits, item) for item in ("1-1", "1-2", "1-3")])
    weights, lengths = np.array([0.25, 0.5, 0.25]), np.linalg.norm(context, axis=1)
    direction = weights / lengths @ context
    expected = direction / np.linalg.norm(direction) * (weights @ lengths)
    np.testing.assert_allclose(vector(placed, visits, "new"), expected, atol=1e-6)
    old = np.arange(80, dtype=np.int32)
    assert np.array_equal(placed.vectors_of(old), model.vectors_of(old))
    assert placed.propose(Query.about(old[:1]), 100).lengths == 82


def test_placing_in_steps_equals_placing_at_once(model):
    first = [*AISLES, ["1-0", "new"], ["alone", "apart"], ["3-0", "newer"]]
    second = [*first[:-1], [*first[-1], "3-1"], ["new", "2-0"]]
    early = refreshed(model, AISLES, first)
    late, at_once = refreshed(early, first, second), refreshed(model, AISLES, second)
    for item in ("new", "newer"):
        assert not np.allclose(vector(early, second, item), vector(late, second, item))
        assert np.array_equal(vector(late, second, item), vector(at_once, second, item))
    assert not vector(late, second, "alone").any()


def test_removed_visits_leave_no_trace_in_a_placed_item(model):
    visits = [*AISLES, ["1-0", "new"]]
    data, placed = data_of(visits), refreshed(model, AISLES, visits)
    emptied = place(placed, data.keeping(slice(0, -2)), data.last_serial)
    assert vector(placed, visits, "new").any()
    assert not vector(emptied, visits, "new").any()
