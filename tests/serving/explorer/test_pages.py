from types import SimpleNamespace

import polars as pl
import pytest

import twinbeat
from tests.serving.explorer.odd_shop import USER
from tests.serving.explorer.reading import region, words
from twinbeat.pipeline.releases.live import open_live
from twinbeat.pipeline.releases.release import Release
from twinbeat.serving.explorer import release_records

PAGES = ["/", "/explore/user", "/explore/release", "/explore/item?item=../.."]


def test_facts_are_those_of_the_catalogue(odd):
    lookups = open_live(odd).lookups
    for row in pl.read_csv(odd.root / "items.csv").to_dicts():
        columns = lookups.facets.of_item(lookups.items.find(row["item"]))
        assert all(columns[name] == [row[name]] for name in ("category", "price", "city"))


@pytest.mark.parametrize(
    ("address", "status", "text"),
    [
        ("/?q=%00%ff", 200, "Nothing matches"),
        (f"/?start={10**30}", 200, "Previous"),
        ("/?start=-1", 400, "start"),
        ("/explore/item", 400, "item"),
        ("/explore/item?item=../..&mode=other", 400, "alternatives"),
        ("/explore/item?item=nobody", 404, "No such item"),
        ("/explore/item?item=../..&model=als", 404, "item-knn, c5, popular"),
        ("/explore/user?user=nobody", 404, "No such user"),
        ("/explore/user?user=user-1&model=als", 404, "item-knn, c5, popular"),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(site, address, status, text):
    response = site.get(address)
    assert (response.status_code, response.headers["content-type"][:9]) == (status, "text/html")
    assert text in response.text


@pytest.mark.parametrize(("kind", "shown"), [("ratings", "rated 4<"), ("counts", "count 4<")])
def test_values_show_in_their_own_units_with_no_catalogue_or_times(shop, served, kind, shown):
    events = pl.DataFrame({"user": list("uuvv"), "item": list("abbc"), "value": [4, 2, 3, 5]})
    fitted, client = twinbeat.fit("item-knn", events, kind=kind), served(shop)
    client.app.state.live = SimpleNamespace(current=lambda: fitted)
    assert shown in client.get("/explore/user?user=u").text
    for address in ("/", "/?q=A", "/explore/item?item=b&mode=alternatives"):
        assert "<bdi>a</bdi>" in client.get(address).text


def test_a_low_rating_is_marked_as_a_dislike(shop, served):
    events = pl.DataFrame({"user": list("uuvv"), "item": list("abbc"), "value": [5, 1, 3, 5]})
    fitted, client = twinbeat.fit("item-knn", events, kind="ratings"), served(shop)
    client.app.state.live = SimpleNamespace(current=lambda: fitted)
    shown = words(region(client.get("/explore/user?user=u"), "History"))
    assert ("rated 1Disliked" in shown, shown.count("Disliked")) == (True, 1)


def test_with_no_release_every_page_says_how_to_make_one(shop, served):
    client = served(shop)
    for response in map(client.get, PAGES):
        assert response.status_code == 503
        assert "<code>twinbeat run</code>" in response.text


def test_pages_wait_for_no_lock_not_even_the_warehouses(odd, site):
    with odd.lock("refresh"), odd.lock("models"), odd.lock("warehouse"):
        assert {site.get(address).status_code for address in PAGES} == {200}
        assert site.get("/explore/user", params={"user": USER}).status_code == 200


def test_pages_stay_out_of_the_api_description(site):
    paths = site.get("/openapi.json").json()["paths"]
    assert "/similar" in paths
    assert not [path for path in paths if path == "/" or path.startswith("/explore")]


def test_each_gate_that_the_release_passed_is_on_file_once(odd):
    verdicts = release_records.verdicts(odd, Release(odd.releases / "00000001"))
    assert [verdict.gate for verdict in verdicts] == ["release", "promotion", *["model"] * 3]
    assert {verdict.subject for verdict in verdicts[2:]} == {"item-knn", "c5", "popular"}


def test_only_pages_in_the_reports_folder_are_served(odd, served, tmp_path):
    shop = odd.copy(tmp_path / "shop")
    (shop.root / "private.html").write_text("private")
    (shop.reports / "users.csv").write_text("private")
    (shop.reports / "link.html").symlink_to(shop.root / "private.html")
    client = served(shop)
    for name in ("../private.html", shop.root / "private.html", "users.csv", "link.html", "\0"):
        assert client.get("/explore/report", params={"name": str(name)}).status_code == 404
    report = client.get("/explore/report?name=evaluation.html")
    assert report.content == shop.evaluation_report.read_bytes()
