"""What a released Twinbeat stored must open whole in this one. `make.py` made each archive."""

import json
import tarfile
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

import twinbeat
from tests.released import make_ratings
from tests.serving.conftest import running
from tests.support import Shop, listed
from twinbeat.flows import refresh, retrain, rollback
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot

FORGOTTEN = "user-5"
POSTED = [("poster", "ad-1"), ("poster", "ad-2")]


def archives(pattern):
    return {"params": sorted(Path(__file__).parent.glob(pattern)), "ids": lambda file: file.name}


def unpacked(file, folder):
    with tarfile.open(file) as archive:
        archive.extractall(folder, filter="data")
    return Shop(folder)


@pytest.fixture(**archives("format-*.tar.xz"))
def old(request, tmp_path):
    return unpacked(request.param, tmp_path / "old")


@pytest.fixture(**archives("ratings-*.tar.xz"))
def rated(request, tmp_path):
    return unpacked(request.param, tmp_path / "rated")


def answers_of(shop):
    return json.loads((shop.root / "answers.json").read_text())


def pairs_in_files(shop):
    files = (*shop.root.glob("log/*.csv"), shop.root / "wishes.csv")
    rows = pl.concat(pl.read_csv(file, columns=["user", "item"]) for file in files)
    return Counter(rows.filter(pl.col("user").ne_missing(FORGOTTEN)).rows())


def stored_pairs(shop):
    snapshot = Snapshot(take_snapshot(shop))
    users, items = [*snapshot.user_ids(), None], snapshot.item_ids().to_list()
    log = snapshot.dataset().log
    return Counter(
        (users[user], items[item]) for user, item in zip(log.user, log.item, strict=True)
    )


def assert_whole(shop):
    assert stored_pairs(shop) == pairs_in_files(shop) + Counter(POSTED)
    live = twinbeat.open(shop.root)
    everything = set(pl.read_csv(shop.root / "items.csv")["item"]) | {"posted-1", "posted-2"}
    everything -= {"ad-11", "ad-12"}
    assert set(listed(live.recommend("poster", 1000))) == everything - {"ad-1", "ad-2"}
    assert live.recommend(FORGOTTEN, 1000) == live.recommend("a stranger", 1000)
    assert not shop.status().problems


def test_it_answers_as_it_did_before_any_refresh(old):
    answers, live = answers_of(old), twinbeat.open(old.root)
    status = old.status().model_dump(mode="json")
    assert {key: status[key] for key in answers["status"]} | {"stale": False} == answers["status"]
    for model, lists in answers["lists"].items():
        assert listed(live.recommend("user-3", 5, model)) == lists["recommend"]
        assert listed(live.similar("ad-20", 5, model)) == lists["similar"]


def test_a_server_lays_its_inbox_and_new_posts_over_it(old):
    with running(old) as client:
        posts = [("ad-3", "purchase"), ("ad-4", "view")]
        rows = [{"user": "poster", "item": item, "type": name} for item, name in posts]
        assert client.post("/events", json=rows).json() == {"accepted": 2}
        found = set(listed(client.get("/recommend", params={"user": "poster", "k": 1000}).json()))
    assert found >= {"posted-1", "posted-2", "ad-4"}
    assert not found & {"ad-1", "ad-2", "ad-3", "ad-11", "ad-12"}


def test_it_refreshes_rolls_back_and_retrains(old, prefect):
    models = answers_of(old)["status"]["models"]
    assert refresh(old.root).models == models
    assert_whole(old)

    earlier = rollback(old.root).models
    assert [name for name in models if earlier[name] != models[name]] == ["ease"]
    assert_whole(old)

    # Files that have grown are read whole again, with the forgotten user's rows.
    with (old.root / "log/june.csv").open("a") as log:
        log.write(f"{FORGOTTEN},ad-9,2024-06-30 13:00:00,late-1,purchase\n")
        log.write("user-6,ad-9,2024-06-30 13:00:00,late-2,purchase\n")
    with (old.root / "wishes.csv").open("a") as wishes:
        wishes.write("user-41,ad-9\n")
    assert set(retrain(old.root).fitted) == set(models)
    assert_whole(old)


def test_every_model_of_ratings_answers_as_it_did_and_goes_on(rated, prefect):
    before = answers_of(rated)
    assert make_ratings.answers(rated.root) == before
    assert refresh(rated.root).published
    after = make_ratings.answers(rated.root)
    for question in before:
        if question.startswith(("svd", "c5", "item-knn")) and "predict" in question:
            assert after[question] == pytest.approx(before[question], abs=1e-3)
    assert (
        len(retrain(rated.root, ["ease"]).models)
        == len(twinbeat.open(rated.root).current().models)
        == 11
    )
    assert not rated.status().problems
