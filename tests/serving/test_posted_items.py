import gc
import json
import weakref

import polars as pl

import twinbeat
from tests.support import MARKET, listed
from twinbeat.pipeline.frames import from_frames
from twinbeat.serving.posted_items import ItemNews, with_items
from twinbeat.warehouse.inbox.segments import Item

ITEMS = MARKET.items.drop("expires")


TYPES = from_frames(MARKET.events, ITEMS).data.catalogue.column_types


def posting(recommender, rows, withdrawn=()):
    """One at a time, so that layers are merged."""
    for row in rows.iter_rows(named=True):
        attributes = json.dumps({name: row[name] for name in TYPES})
        item = Item(row["item"], row["title"], attributes=attributes)
        news = ItemNews({item.item: item}, set(withdrawn))
        recommender = with_items(recommender, news, TYPES, set())
    return recommender


def test_posted_items_answer_as_if_they_had_been_in_the_catalogue():
    rows = ITEMS[[5, 50, 100]].with_columns(
        item=pl.Series(["new-1", "new-2", "new-3"]), category=pl.Series(["home", "odd", "odd"])
    )
    rules = {"lists": {"category": "category"}}
    refreshed = twinbeat.fit("siamese", MARKET.events, pl.concat([ITEMS, rows]), **rules)
    released = twinbeat.fit("siamese", MARKET.events, ITEMS, **rules)

    amended = posting(released, rows, withdrawn=["ad-7"])

    assert "new-1" not in listed(released.similar("ad-6", 1000))
    for item in ("new-1", "new-2", "ad-6"):
        for options in ({}, {"mode": "alternatives"}, {"where": ["category=odd", "price>0"]}):
            expected = refreshed.similar(item, 20, exclude=["ad-7"], **options)
            found = amended.similar(item, 20, **options)
            assert [(r["item"], r["title"]) for r in found["results"]] == [
                (r["item"], r["title"]) for r in expected["results"]
            ]


def test_an_edited_item_moves():
    released = twinbeat.fit("siamese", MARKET.events, ITEMS)
    edit = ITEMS.filter(item="ad-101").with_columns(item=pl.lit("ad-6"))
    [result] = posting(released, edit).similar("ad-101", 1)["results"]
    assert (result["item"], result["title"]) == ("ad-6", edit["title"].item())


def test_many_posts_keep_few_layers_and_no_earlier_state():
    recommender = twinbeat.fit(["blend", "siamese", "popular"], MARKET.events, ITEMS)
    rows = ITEMS.head(60).with_columns(item="new-" + pl.col("item"))
    recommender = posting(recommender, rows[:1])
    first = weakref.ref(recommender.models["siamese"])

    recommender = posting(recommender, rows[1:])

    gc.collect()
    lookups = recommender.lookups
    assert first() is None
    assert len(lookups.items.layers) <= 4 and len(lookups.facets.layers) <= 4
    assert [recommender.describe(item)["title"] for item in rows["item"]] == rows["title"].to_list()
