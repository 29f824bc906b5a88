import polars as pl

import twinbeat
from tests.support import MARKET, listed
from twinbeat.pipeline.frames import from_frames
from twinbeat.serving.posted_items import ItemNews, PostedItems, with_items

ITEMS = MARKET.items.drop("expires")


def posted(rows):
    catalogue = from_frames(MARKET.events, ITEMS).data.catalogue
    features = rows.select(list(catalogue.column_types))
    undated = rows.with_columns(created=pl.lit(None, pl.Float64), expires=pl.lit(None, pl.Float64))
    return PostedItems(undated, features, catalogue.column_types)


def test_posted_items_answer_as_if_they_had_been_in_the_catalogue():
    rows = ITEMS[[5, 50, 100]].with_columns(
        item=pl.Series(["new-1", "new-2", "new-3"]), category=pl.Series(["home", "odd", "odd"])
    )
    rules = {"lists": {"category": "category"}}
    refreshed = twinbeat.fit("siamese", MARKET.events, pl.concat([ITEMS, rows]), **rules)
    released = twinbeat.fit("siamese", MARKET.events, ITEMS, **rules)

    amended = with_items(released, posted(rows), ItemNews({"ad-7"}, {}, set()))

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
    [result] = with_items(released, posted(edit), ItemNews(set(), {}, set())).similar("ad-101", 1)[
        "results"
    ]
    assert (result["item"], result["title"]) == ("ad-6", edit["title"].item())
