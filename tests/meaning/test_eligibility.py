"""The catalogue says what can be listed, and from when."""

import time
from datetime import UTC, datetime

import polars as pl
import pytest

import twinbeat
from tests.meaning import beats
from tests.support import listed
from tests.warehouse.shop import CATALOGUE, LOG, Shop
from twinbeat.pipeline.releases.draft import is_up_to_date

DATED = CATALOGUE | {"created": "from", "expires": "until"}


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, LOG, items=[DATED])
    shop.log("a", ("x", "stocked", 1), ("x", "gone", 2), ("y", "gone", 3), ("z", "other", 4))
    shop.write("items/a.csv", "i,title,from,until", "stocked,,,", "other,,,")
    return shop


def test_an_item_that_the_catalogue_lacks_is_learned_from_but_not_listed(shop):
    beats.retrain(shop, "item-knn")
    live = twinbeat.open(shop.root)
    assert listed(live.recommend()) == ["other", "stocked"]
    assert listed(live.similar("gone")) == ["stocked", "other"]
    assert live.recommend("y")["results"][0]["because"] == ["gone"]

    shop.configure(LOG, items=[DATED], lists={"uncatalogued": True})
    beats.refresh(shop)
    assert listed(live.recommend()) == ["gone", "other", "stocked"]


def test_posting_an_item_makes_no_catalogue(shop):
    shop.configure(LOG)
    shop.post_items({"item": "posted"})
    beats.retrain(shop, "popular")
    assert listed(twinbeat.open(shop.root).recommend()) == ["gone", "other", "stocked", "posted"]


def test_an_item_is_listed_from_its_creation_to_its_expiry_with_no_refresh(shop, monkeypatch):
    now = time.time()
    soon, later = (datetime.fromtimestamp(now + s, UTC).isoformat() for s in (1000, 2000))
    shop.write("items/a.csv", "i,title,from,until", "stocked,,,", f"bench,,{soon},{later}")
    beats.retrain(shop, "popular")
    live = twinbeat.open(shop.root)
    for seconds, expected in ((0, ["stocked"]), (1500, ["stocked", "bench"]), (2500, ["stocked"])):
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        monkeypatch.setattr("twinbeat.pipeline.releases.draft.wall_clock", time.time)
        assert listed(live.recommend()) == listed(twinbeat.open(shop.root).recommend()) == expected
        assert is_up_to_date(shop.workspace, shop.snapshot()) == (seconds == 0)


def test_frames_follow_the_same_rule():
    events = pl.DataFrame({"user": ["x", "x"], "item": ["stocked", "gone"]})
    items = pl.DataFrame({"item": ["stocked", "bench"], "created": [0.0, time.time() + 1000]})
    assert listed(twinbeat.fit("popular", events, items).recommend()) == ["stocked"]
