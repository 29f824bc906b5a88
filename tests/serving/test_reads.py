from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from prefect.settings import temporary_settings
from prometheus_client.parser import text_string_to_metric_families

import twinbeat
from tests.support import MARKET, Shop, eventually, listed
from twinbeat.flows import refresh, retrain
from twinbeat.ranking.options import Options
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.stored import WIDTH

ITEMS = MARKET.items["item"].to_list()
USER, ITEM = MARKET.events.row(0)[:2]


@pytest.fixture(scope="module")
def blended(tmp_path_factory, prefect_server):
    shop = Shop.create(tmp_path_factory.mktemp("blended"), use=("blend", "item-knn", "popular"))
    with temporary_settings({"api.url": prefect_server.api_url}):
        retrain(shop.root)
    return shop


def test_http_gives_what_python_gives(blended, served):
    client, live = served(blended), twinbeat.open(blended.root)
    common = [
        {},
        {"k": 3, "offset": 2},
        {"k": 30, "offset": 3},
        {"k": 10_000},
        {"model": "item-knn"},
        {"exclude": ITEMS[:150]},
        {"where": ["price>=20"], "exclude": ITEMS[::4]},
        {"where": ["price>=20"] * 9},
        {"where": ["price<=50", "city=Lyon", "city=Lille"]},
    ]
    questions = [
        *(("similar", {"item": item, **more}) for item in ITEMS[::20] for more in common),
        *(("recommend", {"user": USER, **more}) for more in common),
        ("similar", {"item": ITEM, "mode": "alternatives"}),
        ("recommend", {"viewed": [ITEM], "liked": ["music"]}),
        ("recommend", {"user": "é/\0 +&"}),
        ("predict", {"user": USER, "item": ITEM, "explain": False}),
        ("predict", {"user": USER, "item": ITEM, "explain": True}),
    ]
    for route, given in questions:
        assert client.get(f"/{route}", params=given).json() == getattr(live, route)(**given)


@pytest.mark.parametrize("rule", ["", "max_per_category = 1", "new_share = 0.5"])
def test_the_stored_shortcut_never_changes_a_list(blended, tmp_path, prefect, rule):
    shop = blended.copy(tmp_path / "shop")
    shop.configure(top=f"lists = {{ block = {ITEMS[::7]}{rule and ', '}{rule} }}")
    refresh(shop.root)
    recommender = twinbeat.open(shop.root).current()
    for options in ({}, {"where": "price>=20"}, {"exclude": ITEMS[::3], "offset": 2}):
        quick = {item: recommender.stored_similar(item, **options) for item in ITEMS}
        assert any(quick.values()) == (not rule)
        for item, answer in quick.items():
            assert answer in (None, recommender.similar(item, **options))


@pytest.mark.parametrize("where", ["price>=20", "category=music", "price<=15"])
def test_a_filtered_list_starts_with_the_stored_neighbours_that_pass(blended, where):
    recommender = twinbeat.open(blended.root).current()
    lookups = recommender.lookups
    passing = {lookups.items[at] for at in lookups.inventory_for(Options(where=where).where).items}
    for item in ITEMS[::10]:
        everything = recommender.similar(item, 300, where=where)
        assert sorted(listed(everything)) == sorted(passing - {item})
        stored = recommender.similar(item, WIDTH)["results"]
        stored = [
            each for each in stored if each["item"] in passing and each["source"] != "popular"
        ]
        assert everything["results"][: len(stored)] == stored
        for k in (3, 10, 40):
            assert recommender.similar(item, k, where=where)["results"] == everything["results"][:k]
        order = [(-each["score"], each["item"]) for each in everything["results"]]
        assert order[:40] == sorted(order[:40])


def test_a_wrong_request_is_told_why(trained, served):
    client = served(trained)
    for url, status, words in [
        ("/similar", 422, "`item` is required"),
        (f"/similar?item={ITEM}&item=b", 422, "`item` only once"),
        (f"/similar?item={ITEM}&self=1", 422, "`self`"),
        ("/similar?item=%00", 404, "not found"),
        ("/similar?item=%ED%A0%80", 422, "UTF-8"),
        ("/recommend?k=10001", 422, "10000"),
        ("/recommend?k=NaN", 422, "`k`"),
        (f"/recommend?offset={'9' * 5000}", 422, "`offset`"),
        ("/recommend?" + "&viewed=a" * 101, 422, "100"),
        ("/recommend?where=price<nan", 422, "holds numbers"),
        ("/recommend?where=colour=red", 422, "colour"),
        ("/recommend?model=oracle", 422, "oracle"),
        ("/recommend?model=svd", 404, "retrain --model svd"),
        (f"/predict?user=a&item={ITEM}&explain=perhaps", 422, "`explain`"),
    ]:
        response = client.get(url)
        assert (response.status_code, words in response.json()["detail"]) == (status, True), url


def test_it_waits_for_the_first_release(trained, served):
    pointer = trained.releases / "LIVE"
    aside = pointer.rename(trained.root / "aside")
    client = served(trained)
    for url in ("/health", "/recommend", f"/similar?item={ITEM}"):
        response = client.get(url)
        assert response.status_code == 503
        assert str(trained.root) not in response.text
    assert "twinbeat_release 0" in client.get("/metrics").text
    aside.rename(pointer)
    eventually(lambda: client.get("/health").is_success)
    assert client.get("/health").json() == {"status": "ok", "release": pointer.read_text()}
    assert client.head("/health").status_code == 200


def test_metrics_count_by_route_whatever_is_asked(trained, served):
    client = served(trained)
    for number in range(3):
        client.get("/recommend", params={"user": number})
        client.get(f"/nowhere-{number}")
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    counts = {key[1:]: n for key, n in found.items() if key[0] == "twinbeat_request_seconds_count"}
    assert counts == {("/recommend", "200"): 3, ("other", "404"): 3}
    assert found["twinbeat_release",] == 1
    assert 0 < found["twinbeat_refresh_age_seconds",] <= found["twinbeat_release_age_seconds",]


def test_long_lists_hold_up_no_short_one(trained, served, monkeypatch):
    client, entered, released = served(trained), Event(), Event()
    recommend = Recommender.recommend

    def stalling(self, **given):
        if "k" in given:
            entered.set()
            released.wait(60)
        return recommend(self, **given)

    monkeypatch.setattr(Recommender, "recommend", stalling)
    with ThreadPoolExecutor(8) as threads:
        long = [threads.submit(client.get, "/recommend?k=10000") for _ in range(8)]
        entered.wait(60)
        assert all(client.get("/recommend").is_success for _ in range(10))
        assert not any(request.done() for request in long)
        released.set()
    assert all(request.result().is_success for request in long)
