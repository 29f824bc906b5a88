import math
import os
import re
import signal
import time
from datetime import UTC, datetime

import httpx
import pytest
from prefect.settings import temporary_settings

from tests.operating import descendants, started
from tests.support import MARKET, Shop, eventually, listed
from twinbeat.flows import forget, refresh, retrain
from twinbeat.warehouse.inbox.segments import Segments

TWIN = "ad-101"
USER = "user-1"


@pytest.fixture(scope="module")
def blended_once(tmp_path_factory, prefect_server):
    shop = Shop.create(
        tmp_path_factory.mktemp("b") / "shop", ("blend", "siamese", "item-knn", "popular")
    )
    shop.configure('[keep]\nreleases = 2\n[lists]\nblock = ["banned"]')
    with temporary_settings({"api.url": prefect_server.api_url}):
        assert {"blend", "siamese"} <= set(retrain(shop.root).models)
    return shop


@pytest.fixture
def blended(blended_once, tmp_path, prefect):
    return blended_once.copy(tmp_path / "shop")


def like_twin(shop, item, **more):
    row = MARKET.items.filter(item=TWIN).row(0, named=True)
    return {name: row[name] for name in shop.settings.column_types} | {"item": item, **more}


def get(client, path, **parameters):
    return listed(client.get(path, params=parameters).raise_for_status().json())


def post(client, path, *rows):
    return client.post(path, json=rows).raise_for_status().json()["accepted"]


def wait_for(client, release):
    eventually(lambda: client.get("/health").json().get("release") == release)


def test_writes_show_at_once_and_outlive_a_kill_and_the_next_releases(blended, served, tmp_path):
    def check(client):
        assert TWIN in get(client, "/similar", item="new")
        assert "new" in get(client, "/similar", item=TWIN, mode="alternatives")
        assert "new" in get(client, "/similar", item=TWIN, k=50)
        assert taken not in get(client, "/recommend", user=USER, k=300)
        for model in ("blend", "siamese", "popular"):
            for k in (10, 300):
                assert sold not in get(client, "/similar", item=TWIN, model=model, k=k)
                assert sold not in get(client, "/recommend", model=model, k=k)

    log, words = tmp_path / "log", ("twinbeat", "serve", "-w", blended.root, "--port", 0)
    before, other = blended.status().events, served(blended)
    with started(log, *words, until="Ctrl-C"):
        address = re.search(r"http://127\.0\.0\.1:\d+", log.read_text())[0]
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            sold = get(client, "/similar", item=TWIN)[0]
            taken = get(client, "/recommend", user=USER, exclude=sold)[0]
            assert post(client, "/items", like_twin(blended, "new")) == 1
            for _ in range(2):
                client.delete("/items", params={"item": sold}).raise_for_status()
            assert post(client, "/events", {"user": USER, "item": taken}) == 1
            check(client)
            assert post(client, "/events", {"user": "last", "item": TWIN}) == 1
            for each in descendants(log):
                os.kill(int(each.name), signal.SIGKILL)

    eventually(lambda: TWIN not in get(other, "/recommend", user="last", k=300))
    check(other)
    restarted = served(blended)
    check(restarted)
    assert post(restarted, "/events", {"user": "last", "item": TWIN}) == 0

    wait_for(restarted, refresh(blended.root).release)
    check(restarted)
    assert blended.status().events == before + 2
    [sealed, _] = Segments(blended.inbox).numbers()
    post(restarted, "/items", like_twin(blended, "newer"))
    wait_for(restarted, refresh(blended.root).release)
    assert sealed not in Segments(blended.inbox).numbers()
    check(restarted)


def test_expired_and_blocked_items_stay_out(blended, served):
    client, soon = served(blended), datetime.fromtimestamp(time.time() + 3, UTC).isoformat()
    ends = {"old": "2020-01-01", "banned": None, "brief": soon, "lasting": None}
    post(client, "/items", *(like_twin(blended, item, expires=ends[item]) for item in ends))

    def shown():
        return set(get(client, "/similar", item=TWIN, k=300)) & set(ends)

    assert shown() - {"brief"} == {"lasting"}
    eventually(lambda: shown() == {"lasting"})


def test_a_bad_request_stores_nothing(blended, served):
    client, good = served(blended), {"user": USER, "item": TWIN}
    refused = client.post("/events", json=[good, good | {"time": "soon"}])
    assert (refused.status_code, [row["index"] for row in refused.json()["rows"]]) == (422, [1])
    assert "'colour'" in client.post("/items", json=[{"item": "a", "colour": 1}]).json()["detail"]
    too_many = client.post("/events", json=[good] * 1001)
    assert (too_many.status_code, "1,000" in too_many.text) == (413, True)
    assert client.delete("/items", params={"item": [TWIN, "nothing"]}).status_code == 404
    assert Segments(blended.inbox).numbers() == []


def test_untimed_counts_with_no_catalogue_count_once_and_can_be_forgotten(
    tmp_path, served, prefect
):
    shop = Shop(tmp_path)
    (tmp_path / "plays.csv").write_text("u,i,n\nu,a,1\nu,b,2\nv,b,3\nv,c,1\nw,c,2\nw,d,1\n")
    shop.settings_file.write_text(
        'kind = "counts"\nuse = ["popular"]\n'
        '[[events]]\npath = "plays.csv"\nuser = "u"\nitem = "i"\nvalue = "n"\n'
    )
    client = served(shop)

    def plays():
        values = client.app.state.live.current().lookups.history_of("secret").cells.values
        return [round(math.expm1(value)) for value in values]

    post(client, "/events", {"user": "secret", "item": "a", "value": 2})  # Before any release.
    wait_for(client, retrain(shop.root).release)
    post(client, "/events", {"user": "secret", "item": "a", "value": 3})
    post(client, "/items", {"item": "new", "title": "New"})
    client.delete("/items", params={"item": "b"}).raise_for_status()
    assert (plays(), get(client, "/recommend", user="secret")) == ([5], ["c", "d", "new"])
    wait_for(client, refresh(shop.root).release)
    assert (plays(), get(client, "/recommend", user="secret")) == ([5], ["c", "d", "new"])

    post(client, "/events", {"user": "secret", "item": "c"})
    shop.expect("release", "repeats", min_value=1)
    assert forget(shop.root, "secret").release is None
    wait_for(client, None)
    assert post(client, "/events", {"user": "secret", "item": "d"}) == 0
    assert not any(b"secret" in file.read_bytes() for file in shop.inbox.iterdir())


def test_the_receipt_counts_what_keep_left_out(tmp_path, served):
    shop = Shop(tmp_path)
    shop.settings_file.write_text(
        '[[events]]\npath = "log.csv"\nuser = "u"\nitem = "i"\n'
        'keep = [{ column = "agent", not_matching = "bot" }]\n'
        '[[items]]\npath = "items.csv"\nitem = "i"\nkeep = [{ column = "stock", above = 0 }]\n'
    )
    client, click = served(shop), {"user": "u", "item": "a"}
    receipts = [
        client.post("/events", json=[click, click | {"user": "crawler", "agent": "bot"}]),
        client.post("/items", json=[{"item": "a", "stock": 0}, {"item": "b", "stock": 1}]),
        client.post("/items", json=[{"item": "a"}]),
    ]
    one_of_two = {"accepted": 1, "filtered": 1}
    assert [receipt.json() for receipt in receipts] == [one_of_two, one_of_two, {"accepted": 1}]
    assert not any(b"crawler" in file.read_bytes() for file in shop.inbox.iterdir())
