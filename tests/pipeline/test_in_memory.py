"""`twinbeat.fit` and `twinbeat.evaluate`, and a user's own class in them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import twinbeat
from tests.support import END, MARKET, listed
from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.demo.marketplace import generate
from twinbeat.plugins import Model
from twinbeat.plugins.example import PureSvd

EVENTS, ITEMS = MARKET.events, MARKET.items.drop("expires")


def answers(recommender):
    return recommender.recommend("user-3", 20), recommender.similar("ad-7", 20)


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"item": "category"}),
        lambda frame: frame.set_index("item"),
        lambda frame: frame.set_axis(np.arange(len(frame))[::-1] * 2),
        lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_pandas_frames_give_what_polars_frames_give(as_saved):
    frames = (as_saved(frame.to_pandas()) for frame in (EVENTS, ITEMS))
    expected = answers(twinbeat.fit("siamese", EVENTS, ITEMS, epochs=1))
    assert answers(twinbeat.fit("siamese", *frames, epochs=1)) == expected


def test_numbers_that_pandas_made_floats_of_are_the_same_ids():
    events = pd.DataFrame(
        {"user": [1, 1, 2, None, None], "item": [7, 8, 7, 7, 8], "session": list("aabcc")}
    )
    assert listed(twinbeat.fit("item-knn", events).recommend(2)) == ["8"]


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (pd.DataFrame({"user": [1, "a"], "item": ["x", "y"]}), "'user' of `events` mixes types"),
        ({"user": [1], "item": [2]}, "Polars or pandas DataFrame, not builtins.dict"),
        (pl.DataFrame({"item": ["x"]}), "needs a column 'user'"),
    ],
)
def test_a_frame_that_cannot_be_read_says_why(events, message):
    with pytest.raises(SourceError, match=message):
        twinbeat.fit("popular", events)


def test_anonymous_visits_need_no_user_column():
    visits = pl.DataFrame({"session": [1, 1, 2, 2, 3, 3], "item": list("ababcd")})
    recommender = twinbeat.fit("blend", visits)
    assert (
        listed(recommender.similar("a", 1))
        == listed(recommender.recommend(None, 1, viewed=["a"]))
        == ["b"]
    )
    with pytest.raises(SettingsError, match="no event has a user"):
        twinbeat.fit("ease", visits)


def test_evaluate_agrees_with_a_fit_on_the_training_part():
    events = generate(events=20_000, users=800, items=400, end=END).events
    evaluation = twinbeat.evaluate("ease", events, links=50)
    table = evaluation.table().filter(task="for_you", metric="hit_rate")
    assert table["model"].to_list() == ["ease", "item-knn", "popular"]

    late = pl.col("time").dt.epoch("us") / 1e6 > evaluation.cutoff
    past, future = events.filter(~late), events.filter(late)
    recommender = twinbeat.fit("ease", past, links=50)
    new = future.join(past, ["user", "item"], "anti").join(past, "user", "semi")
    hits = [
        bool(set(items) & set(listed(recommender.recommend(user))))
        for user, items in new.group_by("user").agg("item").rows()
    ]
    assert (evaluation.method, evaluation.tasks["for_you"].questions) == ("time", len(hits))
    assert table["value"][0] == pytest.approx(np.mean(hits), abs=1 / len(hits))


@pytest.mark.parametrize("own", [PureSvd, "twinbeat.plugins.example:PureSvd"])
def test_a_users_model_is_measured_and_blended(own):
    given = {"models": {"pure-svd": {"factors": 8}}}
    recommender = twinbeat.fit(["popular", own, "blend"], EVENTS, **given)
    assert list(recommender.models) == ["blend", "pure-svd", "popular"]
    assert recommender.models["pure-svd"].fitted.items.shape[1] == 8
    assert recommender.recommend("user-3")["results"][0]["source"] == "blend:pure-svd"
    scores = twinbeat.evaluate(own, EVENTS, **given).tasks["similar"].models
    assert (
        scores["pure-svd"].metrics["hit_rate"].value > scores["popular"].metrics["hit_rate"].value
    )


def test_the_example_finds_the_leading_singular_vectors():
    taken = np.random.default_rng(0).random((90, 12)) < 0.1 + 0.8 * np.tile(np.eye(3), (30, 4))
    users, items = np.nonzero(taken)
    events = pl.DataFrame({"user": users, "item": [f"{item:02}" for item in items]})
    found = twinbeat.fit(PureSvd, events, factors=3).models["pure-svd"].fitted.items
    leading = np.linalg.svd(taken * 1.0).Vh[:3]
    np.testing.assert_allclose(found @ found.T, leading.T @ leading, atol=1e-4)


class Unfinished(Model):
    name = "unfinished"


class Unannotated(PureSvd):
    def place(self, arrivals):
        return self.fitted


def named(name):
    return type("Named", (PureSvd,), {"name": name})


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (
            "no.such:Model",
            "Cannot load the model 'no.such:Model'.*No module named 'no'.*PYTHONPATH",
        ),
        ("twinbeat.plugins.example:Gone", "no attribute 'Gone'"),
        ("os:system", "not a subclass of `twinbeat.plugins.Model`"),
        (Unfinished, "must define `fit`, `propose`, `score`"),
        (Unannotated, "Add the annotation `placed: YourState`"),
        ("my_models.PureSvd", 'Write your own model as "package.module:Class"'),
        ("my_models.py:PureSvd", 'Write your own model as "package.module:Class"'),
        (named("ease"), "needs a `name` of its own"),
        (named("../up"), "needs a `name` of its own"),
        ([PureSvd, named("pure-svd")], "Two models are named 'pure-svd'"),
        ("pure-svd", "There is no model 'pure-svd'"),
        ([], "at least one"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(model, message):
    with pytest.raises(SettingsError, match=message):
        twinbeat.fit(model, EVENTS)


def test_settings_of_several_models_must_say_whose_they_are():
    with pytest.raises(SettingsError, match="With several models"):
        twinbeat.fit(["ease", "als"], EVENTS, links=3)


@pytest.mark.parametrize(
    ("method", "spoil", "message"),
    [
        ("score_all", np.transpose, "`score_all` of pure-svd returned the shape"),
        ("propose", lambda rows: rows._replace(starts=rows.starts[1:]), "`propose` of pure-svd"),
        ("propose", lambda rows: rows._replace(values=rows.values[1:]), "`propose` of pure-svd"),
        ("score", lambda scores: scores[1:], "`score` of pure-svd returned the shape"),
    ],
)
def test_an_answer_of_the_wrong_shape_names_its_model_and_method(method, spoil, message):
    spoilt = {method: lambda *given: spoil(getattr(PureSvd, method)(*given))}
    with pytest.raises(twinbeat.TwinbeatError, match=message):
        twinbeat.fit(["blend", type("Spoilt", (PureSvd,), spoilt)], EVENTS).similar("ad-7")
