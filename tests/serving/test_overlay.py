import polars as pl
import pytest

import twinbeat
from tests.support import MARKET, listed
from twinbeat.frames import from_frames
from twinbeat.serving.overlay import PostedEvent, PostedItems, with_events, with_items

ITEMS = MARKET.items.drop("expires")


def posted(rows):
    catalogue = from_frames(MARKET.events, ITEMS).data.catalogue
    features = rows.select(list(catalogue.column_types))
    return PostedItems(rows["item"], rows["title"], features, catalogue.column_types)


def test_posted_items_answer_as_if_they_had_been_in_the_catalogue():
    rows = ITEMS[[5, 50, 100]].with_columns(
        item=pl.Series(["new-1", "new-2", "new-3"]), category=pl.Series(["home", "odd", "odd"])
    )
    rules = {"lists": {"category": "category"}}
    refreshed = twinbeat.fit("siamese", MARKET.events, pl.concat([ITEMS, rows]), **rules)
    released = twinbeat.fit("siamese", MARKET.events, ITEMS, **rules)

    amended = with_items(released, posted(rows), hidden=["ad-7"])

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
    [result] = with_items(released, posted(edit), hidden=[]).similar("ad-101", 1)["results"]
    assert (result["item"], result["title"]) == ("ad-6", edit["title"].item())


@pytest.mark.parametrize("kind", ["clicks", "ratings", "counts"])
def test_posted_events_give_the_history_that_a_refresh_would(kind):
    events = MARKET.events.with_columns(value=2.0)
    again = events.filter(user="user-1")["item"][0]
    rows = [("user-1", again, 5.0), ("user-1", "ad-9", 1.0), ("newcomer", "ad-9", 3.0)]
    later = pl.DataFrame(rows, ["user", "item", "value"], orient="row").with_columns(
        time=events["time"].max(), session=pl.lit("now")
    )
    refreshed = twinbeat.fit("popular", pl.concat([events, later], how="diagonal"), ITEMS, kind)
    pending = {"user-1": [PostedEvent("nobody knows this", 1, True)], "newcomer": []}
    amended = with_events(twinbeat.fit("popular", events, ITEMS, kind), pending)
    for user, item, value in rows:
        pending[user].append(PostedEvent(item, value, consumed=True))

    for user in pending:
        found, expected = (each.directory.history_of(user) for each in (amended, refreshed))
        assert found.cells.columns.tolist() == expected.cells.columns.tolist()
        assert found.cells.values == pytest.approx(expected.cells.values)
        assert found.ages == pytest.approx(expected.ages)
        assert "ad-9" not in listed(amended.recommend(user, 1000))
