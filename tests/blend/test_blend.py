from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.models.logs import trials_of
from tests.support import END, listed
from twinbeat.demo.marketplace import generate
from twinbeat.evaluation.split import choose_split
from twinbeat.models import BUILT_IN
from twinbeat.models.popular import Counted, Popular
from twinbeat.pipeline.frames import from_frames
from twinbeat.pipeline.registry import Registry
from twinbeat.pipeline.training.trials import Trials
from twinbeat.ranking.lists import rank
from twinbeat.ranking.pool import values_at

MARKET = generate(events=20_000, users=800, items=1_500, end=END)


class Noise(Popular):
    name = "noise"


@pytest.fixture(scope="module")
def learnt():
    split = choose_split(from_frames(*MARKET).data)
    trials = trials_of(split, *BUILT_IN)
    scores = np.random.default_rng(0).random(split.data.n_items, np.float32)
    trials["noise"] = Noise(None, "clicks", None, Counted(scores))
    return split, trials, Trials(split, Registry.of(["blend"], {}, 0)).with_blend(trials)["blend"]


def hits(model, questions, inventory):
    return values_at(questions.truth, rank(model, questions.query, inventory, 10).rows).sum()


@pytest.mark.parametrize("task", ["for_you", "similar"])
def test_it_is_as_good_as_its_best_member_and_ignores_a_useless_one(learnt, task):
    split, trials, blend = learnt
    questions = getattr(split, task)
    best = max(hits(model, questions, split.inventory) for model in trials.values())
    assert hits(blend, questions, split.inventory) > 0.95 * best
    assert "noise" not in blend.summary()[task]["members"]


def test_it_finds_that_new_items_need_features(learnt):
    split, _, blend = learnt
    query = split.similar.query
    new = query.take(np.flatnonzero(split.train.item_counts[query.anchors] == 0))
    sources = rank(blend, new, split.inventory, 5).sources(blend, new)
    assert len(new) > 20
    assert np.mean(sources == "blend:siamese") > 0.9


def test_it_serves_on_when_a_member_has_left(learnt):
    split, trials, blend = learnt
    gone = blend.summary()["similar"]["members"][0]
    without = replace(blend, models={name: trials[name] for name in trials if name != gone})
    lists = rank(without, split.similar.query, split.inventory, 10)
    assert np.isfinite(lists.rows.values).all()
    assert f"blend:{gone}" not in lists.sources(without, split.similar.query)


def test_it_asks_the_other_models_when_all_its_members_have_left(learnt):
    split, trials, blend = learnt
    gone = blend.summary()["for_you"]["members"]
    without = replace(blend, models={name: trials[name] for name in trials if name not in gone})
    assert rank(without, split.for_you.query, split.inventory, 10).filled.mean() < 0.1


def test_scarce_data_gets_the_simple_rule_and_results_name_their_evidence():
    baskets = [("a", "tea"), ("a", "milk"), ("b", "tea"), ("b", "milk"), ("b", "jam"), ("c", "tea")]
    events = pl.DataFrame([*baskets, ("d", "soap"), ("d", "jam")], ["user", "item"], orient="row")
    recommender = twinbeat.fit("blend", events)
    assert recommender.models["blend"].summary()["for_you"]["ranker"] == "rule"
    answer = recommender.recommend("c")
    assert listed(answer)[0] == "milk"
    assert answer["results"][0]["source"].startswith("blend:")
    assert answer["results"][0]["because"] == ["tea"]


def test_under_the_simple_rule_a_new_item_is_listed_beside_its_twin():
    events, items = generate(events=1_500, users=100, items=80, end=END)
    busiest = events["item"].value_counts().sort("count", "item")["item"].tail(5)
    items = items.drop("expires")
    twins = items.filter(pl.col("item").is_in(busiest.to_list()))
    items = pl.concat([items, twins.with_columns(pl.col("item") + "-twin")])
    recommender = twinbeat.fit("blend", events, items)
    assert recommender.models["blend"].summary()["similar"]["ranker"] == "rule"
    assert sum(f"{item}-twin" in listed(recommender.similar(item)) for item in busiest) >= 4
