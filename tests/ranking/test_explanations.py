import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import twinbeat
from tests.models.knn.reference import random_ratings
from twinbeat.cli.ask import commands
from twinbeat.pipeline.releases.live import LiveRecommender


def frame(matrix):
    users, items = np.nonzero(~np.isnan(matrix))
    ids = {"user": [f"u{user}" for user in users], "item": [f"i{item}" for item in items]}
    return pl.DataFrame(ids | {"value": matrix[users, items]})


EVENTS = frame(random_ratings(2, 15, 12, 0.4))
GENEROUS = frame(np.array([[4, 5, np.nan], [1, 2, 5]]))


@pytest.mark.parametrize("name", ["user-knn", "item-knn"])
@pytest.mark.parametrize("kind", ["ratings", "counts"])
def test_the_working_adds_up_to_the_prediction(name, kind):
    recommender, labels = twinbeat.fit(name, EVENTS, kind=kind), set()
    side = name.removesuffix("-knn")
    for user in [*EVENTS["user"].unique(), "stranger"]:
        for item in EVENTS["item"].unique():
            answer = recommender.predict(user, item, explain=True)
            working = answer.pop("working")
            assert answer == recommender.predict(user, item)
            total = sum(term["contribution"] for term in working["terms"])
            value = np.log1p(answer["value"]) if kind == "counts" else answer["value"]
            assert total == pytest.approx(value) == working["total"]
            neighbours = [term for term in working["terms"] if term["label"] == "neighbour"]
            weight = sum(abs(term["figures"]["similarity"]) for term in neighbours)
            for term in neighbours:
                similarity, mean, deviation = term["figures"].values()
                assert term["contribution"] == pytest.approx(similarity * deviation / weight)
                cell = {"user": user, "item": item, side: term[side]}
                rated = EVENTS.filter(**cell)["value"].item()
                rated = np.log1p(rated) if kind == "counts" else rated
                assert mean + deviation == pytest.approx(rated)
            labels |= {term["label"] for term in working["terms"]}
    assert labels >= {"user mean", "item mean", "neighbour"}


def test_the_first_model_that_can_explain_is_asked():
    svd, knn = (twinbeat.fit(name, EVENTS, kind="ratings") for name in ("svd", "user-knn"))
    both, pair = replace(svd, models={**svd.models, **knn.models}), EVENTS.row(0)[:2]
    assert both.predict(*pair, explain=True)["model"] == "user-knn"
    with pytest.raises(twinbeat.NotFoundError, match="retrain --model user-knn"):
        svd.predict(*pair, explain=True)
    with pytest.raises(twinbeat.TwinbeatError, match="cannot show its working"):
        both.predict(*pair, "svd", explain=True)


def test_clicks_are_explained_by_their_clusters():
    knn, c5 = (twinbeat.fit(name, EVENTS) for name in ("item-knn", "c5"))
    both = replace(knn, models={**knn.models, **c5.models})
    assert both.predict(*EVENTS.row(0)[:2], explain=True)["model"] == "c5"


def printed(monkeypatch, kind, *options):
    recommender = twinbeat.fit("user-knn", GENEROUS, kind=kind, similarity="pearson", shrinkage=0)
    live = LiveRecommender.__new__(LiveRecommender)
    live.current = lambda: recommender
    monkeypatch.setattr("twinbeat.cli.ask.twinbeat", SimpleNamespace(open=lambda _: live))
    return CliRunner().invoke(commands, ["predict", "u0", "i2", "--explain", *options]).stdout


def test_the_command_prints_the_worked_table_with_its_clipping(monkeypatch):
    assert [" ".join(line.split()) for line in printed(monkeypatch, "ratings").splitlines()] == [
        "5 (user-knn)",
        "",
        "term similarity mean deviation contribution",
        "user mean 4.5000",
        "neighbour u1 1.0000 2.6667 2.3333 2.3333",
        "clipping -1.8333",
        "total 5.0000",
    ]


def test_counts_are_said_to_add_up_in_log_space(monkeypatch):
    assert "log space" in printed(monkeypatch, "counts")
    assert json.loads(printed(monkeypatch, "counts", "--json"))["working"]["scale"] == "log1p"
