from datetime import UTC, datetime

import polars as pl

import twinbeat
from tests.flows.test_monitoring import run_and_story
from tests.support import MARKET, listed
from twinbeat.flows import refresh, retrain

ITEMS = MARKET.items.drop("expires")


def test_a_listed_item_has_neighbours_and_is_among_theirs_after_one_refresh(trained, prefect):
    _, story = run_and_story(prefect, retrain(trained.root, ["siamese"], return_state=True))
    assert "What siamese loses without each feature" in story
    assert "| title |" in story
    before, live = trained.status().models, twinbeat.open(trained.root)
    twin, edited, sold = ITEMS["item"][100:103]
    copies = pl.concat(
        [ITEMS.filter(item=twin).with_columns(item=pl.lit(id)) for id in ("0", edited)]
    )
    trained.write(
        "items.csv", pl.concat([ITEMS.remove(pl.col("item").is_in([edited, sold])), copies])
    )

    assert refresh(trained.root).models == before

    assert set(listed(live.similar("0", 2, "siamese"))) == {twin, edited}
    assert set(listed(live.similar(twin, 2, "siamese"))) == {"0", edited}
    assert sold not in listed(live.similar(twin, 1000, "siamese"))


def test_items_past_their_maximum_age_leave_the_lists(trained):
    trained.configure("[lists]\nmax_age_days = 30\nuncatalogued = true")
    trained.add_events("today", [("user-1", "fresh")], at=f"{datetime.now(UTC):%F %T}")
    assert refresh(trained.root, force=True).published
    assert listed(twinbeat.open(trained.root).recommend("stranger")) == ["fresh"]
