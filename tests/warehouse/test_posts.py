from datetime import date
from itertools import compress

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, TOTALS, Shop
from twinbeat.data.eligibility import Availability
from twinbeat.ranking.rules import Rules
from twinbeat.warehouse import backfill, intake, posts
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.inbox.segments import Segments
from twinbeat.warehouse.tombstones import add_tombstone

pytestmark = pytest.mark.usefixtures("open_gate")


def event(user, item, seconds, **more):
    return {"user": user, "item": item, "time": f"2020-01-01T00:00:{seconds:02}Z", **more}


def ingest_and_prune(shop):
    """From here on, only the warehouse can tell a retry."""
    reports = shop.ingest()
    Segments(shop.workspace.inbox).delete_through(shop.snapshot().info.inbox)
    return reports


def shown(shop):
    shop.ingest()
    snapshot = shop.snapshot()
    data = snapshot.dataset()
    rows = zip(snapshot.item_ids(), data.catalogue.column("title", data.n_items), strict=True)
    return dict(compress(rows, Availability.of(data, Rules(uncatalogued=True)).closing > 0))


@pytest.mark.parametrize("source", [LOG, TOTALS])
def test_retries_are_stored_once_even_after_their_segment_is_gone(tmp_path, source):
    shop = Shop(tmp_path, source)
    rows = event("u", "x", 1), event("u", "x", 1), {"user": "v", "item": "x", "event_id": "e"}
    assert [shop.post_events(*rows), shop.post_events(*rows[1:])] == [3, 0]
    assert ingest_and_prune(shop)[0].stored == 3
    shop.post_events(*rows, event("u", "x", 2))
    report = shop.ingest()[0]
    assert (report.rows, report.stored, len(shop.events())) == (4, 1, 4)


def test_without_a_time_or_an_id_only_a_new_key_makes_a_new_event(tmp_path):
    shop, row = Shop(tmp_path, LOG), {"user": "u", "item": "x"}
    assert [shop.post_events(row, key=key) for key in (None, None, "a", "a", "b")] == [
        1,
        0,
        1,
        0,
        1,
    ]


def test_an_ingest_that_dies_is_made_good_by_the_next(tmp_path, monkeypatch):
    shop = Shop(tmp_path, LOG)
    shop.post_events({"user": "u", "item": "x"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(posts, "Reading", lambda **_: 1 / 0)
        shop.ingest()
    shop.post_events({"user": "u", "item": "y"})
    shop.ingest()
    assert [row[:2] for row in shop.events()] == [("u", "x"), ("u", "y")]


@pytest.mark.parametrize("posted_first", [True, False])
def test_an_event_that_is_posted_and_logged_is_stored_once(tmp_path, posted_first, monkeypatch):
    monkeypatch.setattr(backfill, "screen", intake.screen)
    shop = Shop(tmp_path, LOG | {"session": "s", "event_id": "e"})
    logged = [("u", "same", 1, "s", ""), *[("u", "twice", 2, "s", "")] * 2]
    logged += [("u", "by-id", 3, "s", "e1"), ("u", "other", 4, "s", "e2")]
    posted = [event("u", "same", 1, session="s"), event("u", "twice", 2, event_id="own")]
    posted += [event("u", "by-id", 5, event_id="e1"), event("v", "only", 4, event_id="e2")]
    steps = [lambda: shop.log("a", *logged, header="u,i,t,s,e"), lambda: shop.post_events(*posted)]
    for step in steps[:: -1 if posted_first else 1]:
        step()
        shop.ingest()
    shop.log("copy", *logged, header="u,i,t,s,e")
    shop.ingest()
    window = backfill.Window(shop.workspace, date(2020, 1, 1), date(2020, 1, 2))
    window.read()
    [report] = [window.mend(day, [], dry_run=False) for day in window.days]
    assert (report.added, report.removed) == (0, 0)
    items = sorted(item for _, item, _ in shop.events())
    assert items == ["by-id", "only", "other", "same", "twice", "twice"]


def test_a_later_total_takes_the_place_of_untimed_posts(tmp_path):
    shop = Shop(tmp_path, TOTALS, kind="counts")
    shop.write("log/a.csv", "u,i,v", "u,x,10", "u,y,1")
    shop.post_events({"user": "u", "item": "x"}, {"user": "u", "item": "y", "value": 2})
    shop.ingest()
    assert len(shop.events()) == 4
    assert shop.snapshot().info.newest_time is None
    shop.write("log/a.csv", "u,i,v", "u,x,11", "u,y,1")
    shop.ingest()
    assert sorted(shop.events("value")) == [("u", "x", 11), ("u", "y", 1), ("u", "y", 2)]


def test_forgetting_purges_the_inbox_and_drops_later_posts(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.post_events(event("secret", "x", 1), event("u", "x", 1))
    shop.ingest()
    shop.post_events(event("secret", "x", 2), event("u", "x", 2))
    add_tombstone(shop.workspace, "secret")
    assert shop.ingest()[0].filtered == 1
    shop.post_events(event("secret", "x", 3))
    erase(shop.workspace)
    assert shop.post_events(event("secret", "x", 4), event("u", "x", 4)) == 1
    assert not any(b"secret" in file.read_bytes() for file in shop.workspace.inbox.iterdir())
    shop.ingest()
    assert shop.events() == [("u", "x", 1), ("u", "x", 2), ("u", "x", 4)]


def test_posts_overrule_a_catalogue_until_their_rows_change(tmp_path):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE])

    def catalogue(*rows):
        shop.write("items/a.csv", "i,title,p", *rows)

    catalogue("a,A,1", "b,B,1", "c,C,1")
    shop.log("a", ("u", "unlisted", 1))
    shop.ingest()
    shop.post_items({"item": "new", "title": "New"}, {"item": "b", "title": "Posted"})
    shop.withdraw("a")
    shop.withdraw("unlisted")
    assert shown(shop) == {"b": "Posted", "c": "C", "new": "New"}

    catalogue("a,A,1", "b,B,1", "c,C2,1")
    assert shown(shop) == {"b": "Posted", "c": "C2", "new": "New"}
    shop.configure(LOG, items=[CATALOGUE | {"columns": {"p": "number"}}])
    assert shown(shop) == {"b": "Posted", "c": "C2", "new": "New"}
    catalogue("a,A,2", "c,C2,1")
    shop.post_items({"item": "unlisted", "title": "Back"})
    assert shown(shop) == {"c": "C2", "new": "New", "unlisted": "Back"}


def test_the_later_of_a_post_and_a_change_wins_within_one_ingest(tmp_path):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE])
    shop.write("items/a.csv", "i,title", "a,1", "b,1")
    shop.ingest()
    shop.post_items({"item": "a", "title": "before"})
    shop.write("items/a.csv", "i,title", "a,2", "b,2")
    shop.post_items({"item": "b", "title": "after"})
    assert shown(shop) == {"a": "2", "b": "after"}


def test_a_quarantined_row_undoes_no_withdrawal(tmp_path):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE | {"created": "c"}])
    shop.write("items/a.csv", "i,title,c", "a,A,2020-01-01")
    shop.withdraw("a")
    for created in ("2020-01-01", "31-31-31", "2020-01-01"):
        assert shown(shop) == {}
        shop.write("items/a.csv", "i,title,c", f"a,A,{created}")
    assert shown(shop) == {}


STOCK = CATALOGUE | {"columns": {"stock": "number"}, "keep": [{"column": "stock", "above": 0}]}


def test_a_deleted_item_stays_out_until_it_leaves_the_file_and_returns(tmp_path):
    shop = Shop(tmp_path, LOG, items=[STOCK])

    def shown_with(*rows):
        shop.write("items/a.csv", "i,title,stock", "other,O,1", *rows)
        return set(shown(shop)) - {"other"}

    assert shown_with("a,A,5", "b,B,5") == {"a", "b"}
    assert shown_with("a,A,5") == {"a"}
    shop.post_items({"item": "c", "title": "C"})
    for item in "abc":
        shop.withdraw(item)
    # b had left the file and is back. c is in it for the first time.
    assert shown_with("a,A,4", "b,B,5", "c,C,1") == {"b"}
    assert shown_with("a,A,0", "c,C,2") == set()
    assert shown_with("a,Renamed,9") == set()
    assert shown_with("c,C,2") == {"c"}
    assert shown_with("a,A,4", "c,C,2") == {"a", "c"}


def test_a_filtered_post_withdraws_its_item_until_its_row_changes(tmp_path):
    shop = Shop(tmp_path, LOG, items=[STOCK])
    shop.write("items/a.csv", "i,title,stock", "a,A,5")
    shop.ingest()
    shop.post_items({"item": "a", "stock": 0}, {"item": "b", "title": "B", "stock": 1})
    report = shop.ingest()[0]
    assert (report.rows, report.stored, report.filtered) == (2, 1, 1)
    assert shown(shop) == {"b": "B"}
    shop.write("items/a.csv", "i,title,stock", "a,A,6")
    assert shown(shop) == {"a": "A", "b": "B"}


def test_a_keyed_request_is_stored_once_even_after_its_segment_is_gone(tmp_path):
    shop = Shop(tmp_path, LOG)
    for key in ("a", "a", "b"):
        shop.post_events({"user": "u", "item": "x"}, key=key)
        ingest_and_prune(shop)
    assert len(shop.events()) == 2
