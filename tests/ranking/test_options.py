import re
from collections import Counter
from functools import cache

import numpy as np
import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, listed
from twinbeat.core.errors import SettingsError
from twinbeat.pipeline import exports
from twinbeat.pipeline.frames import from_frames
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.options import Options

ITEMS, EVENTS = MARKET.items.drop("expires"), MARKET.events
USER, ITEM = EVENTS["user"].mode().min(), EVENTS["item"].mode().min()
CATEGORY = dict(ITEMS.select("item", "category").iter_rows())
PRICE, KIND = pl.col("price"), pl.col("category")


@cache
def fitted(name="item-knn", **lists):
    return twinbeat.fit(name, EVENTS, ITEMS, lists=lists)


@pytest.mark.parametrize(
    ("where", "test"),
    [
        ("category=music", KIND == "music"),
        (
            ["category=music", "category = baby", "price<=120"],
            KIND.is_in(["music", "baby"]) & (PRICE <= 120),
        ),
        ({"price": {">": 111.61, "<": 148.5}}, (PRICE > 111.61) & (PRICE < 148.5)),
        ({"price": [111.61, 148.5]}, PRICE.is_in([111.61, 148.5])),
        ({"title": ITEMS["title"][0]}, pl.col("title") == ITEMS["title"][0]),
        ({"category": []}, pl.lit(False)),
        ("category=unheard of", pl.lit(False)),
    ],
)
def test_a_filter_leaves_what_polars_leaves(where, test):
    everything, kept = listed(fitted().similar(ITEM, 1000)), set(ITEMS.filter(test)["item"])
    assert listed(fitted().similar(ITEM, 1000, where=where)) == [i for i in everything if i in kept]


def test_tags_and_missing_values_are_filtered():
    items = pl.DataFrame(
        {"item": ["a", "b", "c"], "tags": [["x", "é"], ["é"], None], "price": [1.5, None, 3.5]}
    )
    data = from_frames(pl.DataFrame({"user": ["u"], "item": ["d"]}), items).data
    facets = Facets.of(data.catalogue, data.n_items, "tags")
    for where, expected in ("tags=e\u0301", [0, 1]), ("tags=x", [0]), ("price>=0", [0, 2]):
        assert np.flatnonzero(facets.matching(Options(where=where).where)).tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "`k`"),
        ({"k": 10**9}, "10000"),
        ({"offset": -1}, "`offset`"),
        ({"exclude": range(2000)}, "1000"),
        ({"exclude": "ad-1"}, "`exclude`"),
        ({"where": "colour=red"}, "'colour'. The catalogue's"),
        ({"where": "price<=cheap"}, "'cheap' is not one"),
        ({"where": "category<3"}, "holds no numbers"),
        ({"where": "price"}, "like category=furniture"),
        ({"where": {"price": {"~": 1}}}, "`where"),
        ({"where": ["price<1"] * 101}, "at most 100 conditions"),
        ({"where": "title=" + "x" * 201}, "at most 200 characters"),
        ({"veiwed": []}, "Did you mean `viewed`?"),
        ({"mode": "alternatives"}, "Unknown key `mode`"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(SettingsError, match=re.escape(message)):
        fitted().recommend(USER, **options)


def test_viewed_items_act_as_a_history():
    assert listed(fitted().recommend(viewed=[ITEM, "unknown"])) == listed(fitted().similar(ITEM))
    first = listed(fitted().recommend(USER))[0]
    after = fitted().recommend(USER, 1000, viewed=[first])
    assert set(listed(after)) == set(listed(fitted().recommend(USER, 1000))) - {first}
    assert any(first in result.get("because", []) for result in after["results"])


@pytest.mark.parametrize("user", [None, USER])
def test_liked_categories_come_first(user):
    plain, answer = (
        listed(fitted().recommend(user, 1000)),
        fitted().recommend(user, 1000, liked=["music"]),
    )
    assert listed(answer) == sorted(plain, key=lambda item: CATEGORY[item] != "music")
    assert np.all(np.diff([result["score"] for result in answer["results"]]) <= 0)
    capped = listed(fitted(max_per_category=2).recommend(user, 6, liked=["music"]))
    assert [CATEGORY[item] == "music" for item in capped] == [True] * 2 + [False] * 4


def test_alternatives_keep_to_the_category_also_in_exports():
    recommender = fitted(max_per_category=2)
    table = pl.concat(exports.similar(recommender, 5, mode="alternatives"))
    assert len(table) == 5 * len(ITEMS)
    assert all(CATEGORY[item] == CATEGORY[other] for item, other in table[:, :2].iter_rows())
    alone = recommender.similar(ITEM, 5, mode="alternatives")
    assert table.filter(item=ITEM)["similar"].to_list() == listed(alone)


def test_the_blend_keeps_every_rule_and_names_its_members_evidence():
    blocked = listed(fitted().recommend(USER, 1))[0]
    rules = {"block": [blocked], "max_per_category": 12, "new_share": 0.2}
    recommender = twinbeat.fit(["blend", *fitted().models, "siamese"], EVENTS, ITEMS, lists=rules)
    results = recommender.recommend(USER, 150, "blend")["results"]
    items = [result["item"] for result in results]
    assert blocked not in items
    assert len(set(items)) == len(items)
    assert max(Counter(map(CATEGORY.get, items)).values()) == 12
    for k in 5, 40, 70:
        assert recommender.recommend(USER, k, "blend")["results"] == results[:k]
    taken = set(EVENTS.filter(user=USER)["item"])
    assert any("because" in result for result in results)
    assert all(taken.issuperset(result.get("because", [])) for result in results)


def test_vectors_name_the_close_items_that_contributed_most():
    recommender = fitted("siamese")
    model, viewed = recommender.models["siamese"], ITEMS["item"][:6].to_list()
    vectors = model.vectors_of(recommender.lookups.positions_of(viewed))
    for result in recommender.recommend(viewed=viewed)["results"]:
        dots = vectors @ model.vectors_of(recommender.lookups.positions_of([result["item"]]))[0]
        shares = dots * (dots >= dots.max() / 2) / np.sqrt(np.arange(6, 0, -1))
        named = [n for n in np.argsort(-shares)[:3] if shares[n] >= shares.max() / 4]
        assert result["because"] == [viewed[n] for n in named]
