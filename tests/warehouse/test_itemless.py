from datetime import date
from itertools import count

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, Shop
from twinbeat.pipeline.overview import quarantined_rows
from twinbeat.warehouse.backfill import Window
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.tombstones import add_tombstone

SECONDS = count()


def refusal(shop, *parts):
    """Of a new file, whose parts are (rows, item, type)."""
    rows = [("secret", item, next(SECONDS), kind) for n, item, kind in parts for _ in range(n)]
    shop.log(next(SECONDS), *rows, header="u,i,t,k")
    [report] = shop.ingest()
    assert "secret" not in (report.refused or "")
    return report.refused and report.refused.partition(".")[0]


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path, LOG | {"type": "k"})


def test_placeholders_are_quarantined_and_never_refuse_a_file(shop):
    parts = (5, "p", "purchase"), (60, "NULL", "purchase"), (35, "#N/A", "")
    assert refusal(shop, *parts) is None
    assert {item for _, item, _ in shop.events()} == {"p"}
    rows = quarantined_rows(shop.workspace)
    assert (rows["reason"].to_list(), "NULL" in rows["row"][0]) == (["missing_id"] * 95, True)
    add_tombstone(shop.workspace, "secret")
    assert erase(shop.workspace).quarantined == 95


@pytest.mark.parametrize("order", [("log", "file"), ("file", "log"), ("log", "post")])
def test_a_placeholder_that_the_catalogue_has_is_an_item(tmp_path, order, open_gate):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE])
    steps = {
        "log": lambda: shop.log("a", ("u", "NA", 1), ("u", "NULL", 2), ("u", "p", 3)),
        "file": lambda: shop.write("items/a.csv", "i,title", "NA,Namibia"),
        "post": lambda: shop.post_items({"item": "NA"}),
    }
    shop.withdraw("NULL")
    for step in order:
        steps[step]()
        shop.ingest()
    assert shop.events() == [("u", "NA", 1), ("u", "p", 3)]
    assert quarantined_rows(shop.workspace)["record"].to_list() == [2]


def test_types_that_have_no_item_pass_at_any_share(shop):
    assert refusal(shop, (70, "", "Page View"), (20, "", "search"), (10, "", "logged_in")) is None
    assert refusal(shop, (10, "p", "purchase"), (190, "", "Seitenaufruf")) is None
    assert refusal(shop, (50, "", "Seitenaufruf")) is None


def test_types_that_lost_their_item_count(shop):
    page_views = (2000, "", "page_view")
    lost = refusal(shop, page_views, (80, "p", "purchase"), (20, "", "purchase"))
    assert lost == "20 of 100 rows have no item"
    assert refusal(shop, page_views, (100, "p", "view")) is None
    assert refusal(shop, page_views, (100, "", "view")) == "100 of 100 rows have no item"


@pytest.mark.parametrize(
    ("blanks", "refused"),
    [
        ([99], None),
        ([100], "100 of 200 rows have no item"),
        ([0, 30], None),
        ([0, 80], "80 of 200 rows have no item"),
        ([0, 0, 100], "100 of 200 rows have no item"),
        ([90, 120], None),
        ([90, 190], "190 of 200 rows have no item"),
    ],
)
def test_untyped_blank_items_are_held_to_what_is_usual(shop, blanks, refused):
    outcomes = [refusal(shop, (200 - blank, "p", ""), (blank, "", "")) for blank in blanks]
    assert outcomes == [None] * (len(blanks) - 1) + [refused]


def test_a_row_with_nobody_counts_as_before(shop):
    shop.log("a", *[("u", "p", 1, "")] * 189, *[("", "p", 1, "")] * 11, header="u,i,t,k")
    assert shop.ingest()[0].refused.startswith("11 of 200 rows have neither user nor session.")


def test_a_backfill_accepts_what_ingest_accepted(shop):
    assert refusal(shop, (110, "p", ""), (90, "", "")) is None
    assert refusal(shop, (70, "p", ""), (130, "", ""), (20, "NULL", "")) is None
    window = Window(shop.workspace, date(2020, 1, 1), date(2020, 1, 2))
    assert window.read().refused_files == []
    [day] = [window.mend(day, [], dry_run=False) for day in window.days]
    assert (day.faulty, day.added, day.removed) == (240, 0, 0)
