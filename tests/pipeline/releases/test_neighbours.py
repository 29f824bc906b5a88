import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, Shop, listed
from twinbeat.flows import refresh, retrain, rollback
from twinbeat.pipeline import exports
from twinbeat.pipeline.releases.live import live_release

ITEMS = MARKET.items.drop("expires")


@pytest.fixture
def blended(tmp_path, prefect, monkeypatch):
    monkeypatch.setattr("twinbeat.pipeline.releases.neighbours.UPKEEP", 20)
    shop = Shop.create(tmp_path, use=("blend", "item-knn", "siamese"))
    retrain(shop.root)
    return shop


def stored_and_asked(shop):
    release = live_release(shop)
    return (pl.concat(exports.similar(release.open(stored), 20)) for stored in (True, False))


def test_stored_neighbours_are_what_the_models_would_say(blended):
    stored, asked = stored_and_asked(blended)
    assert stored.equals(asked)
    retrain(blended.root, ["blend"])
    rollback(blended.root)
    assert live_release(blended).open().lookups.inventory.stored.known.sum() == 20
    stored, asked = stored_and_asked(blended)
    assert stored.equals(asked)


def test_a_refresh_brings_in_a_new_item_and_takes_out_a_withdrawn_one(blended):
    live, twin = twinbeat.open(blended.root), ITEMS["item"][150]
    sold = listed(live.similar(twin))[0]
    copy = ITEMS.filter(item=twin).with_columns(item=pl.lit("new"))
    blended.write("items.csv", pl.concat([ITEMS.remove(item=sold), copy]))
    blended.add_events("today", [(f"fan-{n}", item) for n in range(9) for item in (twin, "new")])

    refresh(blended.root)

    assert twin in listed(live.similar("new", 3))
    assert "new" in listed(live.similar(twin, 3))
    assert sold not in next(stored_and_asked(blended))["similar"]
    assert listed(live.similar(twin, 100))[:30] == listed(live.similar(twin, 30))
