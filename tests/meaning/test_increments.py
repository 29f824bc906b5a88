"""Any run of refreshes gives the histories, eligibility and counts of building from scratch."""

import json
import random
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.meaning import beats
from tests.warehouse.shop import CATALOGUE, Shop
from twinbeat.models import BUILT_IN
from twinbeat.pipeline.problems import Problem, report
from twinbeat.pipeline.releases import draft
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.releases.release_gate import measure_release
from twinbeat.pipeline.releases.tallies import read_tallies
from twinbeat.ranking.options import condition
from twinbeat.serving.live_state import Live
from twinbeat.warehouse import snapshotting
from twinbeat.warehouse.inbox.batches import event_batch, item_batch

NOW, DAY = int(time.time()), 86_400
TYPES = ["view"] * 4 + ["purchase"] * 4 + ["return", "impression"]
COLUMNS = {"path": "log/*.csv", "user": "user", "item": "item", "value": "value", "type": "type"}
TIMED = COLUMNS | {"time": "time", "session": "session"}
ITEMS = [CATALOGUE | {"created": "created", "columns": {"category": "category", "price": "number"}}]
SHOPS = {
    "clicks with a catalogue": (TIMED, {"items": ITEMS, "lists": {"block": ["i7", "i41"]}}),
    "counts with an age limit": (TIMED, {"kind": "counts", "lists": {"max_age_days": 45}}),
    "ratings": (TIMED, {"kind": "ratings", "items": ITEMS, "lists": {"uncatalogued": True}}),
    "untimed counts": (COLUMNS, {"kind": "counts"}),
    "untimed ratings": (COLUMNS, {"kind": "ratings", "consumed": ["purchase", "impression"]}),
    "ordered clicks": (COLUMNS | {"ordered": True}, {}),
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(snapshotting, "SMALLEST_BASE", 0)
    monkeypatch.setattr(snapshotting, "CHANGED_SHARE", 0.5)
    monkeypatch.setattr(draft, "CHANGED_LOGS_SHARE", 9)
    monkeypatch.setattr(snapshotting, "EVENTS_A_PARTITION", 150)


def moment(days_ago):
    return datetime.fromtimestamp(NOW - int(days_ago * DAY), UTC).isoformat()


def random_events(rng, count, step, anonymous):
    """Later steps bring new users and items, and now and then an event from long before."""
    for _ in range(count):
        user = "" if anonymous and rng.random() < 0.2 else f"u{rng.randrange(30 + 5 * step)}"
        late = step and rng.random() < 0.8
        yield {
            "user": user,
            "item": f"i{rng.randrange(40 + 3 * step)}",
            "time": moment(10 - step + rng.random() if late else rng.uniform(10, 60)),
            "value": rng.randint(1, 5),
            "type": rng.choice(TYPES),
            "session": f"s{rng.randrange(40)}",
        }


def write_events(shop, name, events):
    lines = (",".join(map(str, event.values())) for event in events)
    shop.write(f"log/{name}.csv", "user,item,time,value,type,session", *lines)


def write_items(shop, rng, catalogue, step):
    for _ in range(6 if step else 60):
        row = rng.choice("abcdefg"[: 3 + step]), rng.randint(1, 9), moment(rng.uniform(-3, 70))
        catalogue[f"i{rng.randrange(40 + 3 * step)}"] = (f"Title {rng.random()}", *row)
    catalogue.pop(rng.choice(list(catalogue)))
    lines = (",".join(map(str, (item, *row))) for item, row in catalogue.items())
    shop.write("items/a.csv", "i,title,category,price,created", *lines)


def state(workspace):
    release = live_release(workspace)
    lookups, tallies = release.open().lookups, read_tallies(release)
    users, items = np.arange(len(lookups.users)), range(len(lookups.items))
    histories, inventory = lookups.histories.take(users), lookups.inventory
    barred = histories.barred
    cheap = [condition("price", "<", 5), condition("category", "=", "a")]
    exact = {
        "ids": [ids.to_series().to_list() for ids in (lookups.users, lookups.items)],
        "found": [lookups.items.find(lookups.items[item]) for item in items],
        "histories": [*histories.cells, histories.consumed, lookups.histories.lengths()],
        "barred": sorted(zip(barred.pairs, barred.values, strict=True)),
        "events": [*histories.events.items, *histories.events[1:]],
        "eligible": [inventory.eligible, sorted(inventory.fillers), inventory.text_rank],
        "availability": lookups.availability.closing,
        "catalogue": [(lookups.facets.title(item), lookups.facets.of_item(item)) for item in items],
        "categories": [at >= 0 and lookups.category_ids[at] for at in inventory.categories],
        "filtered": lookups.facets.matching(cheap if lookups.facets.columns else []),
        "counts": [tallies.takers, tallies.versions, release.manifest.events],
    }
    assert (np.diff(inventory.popularity[inventory.fillers]) <= 0).all()
    return exact, histories.ages, inventory.popularity


@pytest.mark.parametrize("name", SHOPS)
def test_refreshes_agree_with_building_from_scratch(tmp_path, name):
    rng, (source, settings), catalogue = random.Random(name), SHOPS[name], {}
    shop, anonymous = Shop(tmp_path / "shop", source, **settings), "session" in source
    write_events(shop, "0", random_events(rng, 600, 0, anonymous))
    write_items(shop, rng, catalogue, 0)
    beats.retrain(shop, "popular")

    for step in range(1, 6):
        write_events(shop, step, random_events(rng, rng.choice([1, 10, 40]), step, anonymous))
        write_items(shop, rng, catalogue, step)
        with Live(shop.workspace) as live:
            posts = json.dumps(list(random_events(rng, 3, step, anonymous=False))).encode()
            live.post(event_batch(posts, shop.workspace.settings, None))
            item = json.dumps([{"item": f"i{rng.randrange(60)}", "title": "Posted"}]).encode()
            live.post(item_batch(item, shop.workspace.settings, shop.root))
        assert beats.refresh(shop).info.after
        if step in (1, 5):
            twin = Shop(shutil.copytree(shop.root, tmp_path / f"{step}"), source, **settings)
            shutil.rmtree(live_release(twin.workspace).tallies)
            assert not beats.refresh(twin).info.after
            found, expected = state(shop.workspace), state(twin.workspace)
            np.testing.assert_equal(found[0], expected[0])
            np.testing.assert_allclose(found[1], expected[1], atol=0.5)
            np.testing.assert_allclose(found[2], expected[2], atol=0.06)


def test_a_refresh_shares_the_base_until_it_must_fold(tmp_path):
    rng, shop = random.Random(0), Shop(tmp_path, TIMED)
    write_events(shop, "0", random_events(rng, 600, 0, True))
    beats.retrain(shop, "item-knn")

    def base():
        release = live_release(shop.workspace)
        files = [
            *release.lookups.glob("histories.layers.0.*"),
            *release.fitted("item-knn").glob("*.npy"),
        ]
        return {file.name: file.stat().st_ino for file in files}

    first = base()
    write_events(shop, "1", random_events(rng, 20, 1, True))
    increment = beats.refresh(shop)
    assert increment.info.after and base() == first

    write_events(shop, "2", random_events(rng, 300, 2, True))
    assert not beats.refresh(shop).info.after
    assert len(live_release(shop.workspace).read_lookups().histories.layers) == 1

    shop.configure(TIMED, consumed=["view", "purchase"])
    assert not beats.refresh(shop).info.after
    assert beats.refresh(shop).info.after

    report(shop.workspace, Problem(gate="run", subject="refresh", reason="It failed."))
    assert not beats.refresh(shop).info.after


def test_every_model_keeps_the_promises_through_odd_increments_and_a_fold(tmp_path):
    rng, catalogue = random.Random(0), {}
    lists = {"max_per_category": 3, "new_share": 0.2}
    shop = Shop(tmp_path, TIMED, kind="ratings", items=ITEMS, lists=lists)
    write_events(shop, "0", random_events(rng, 600, 0, True))
    write_items(shop, rng, catalogue, 0)
    beats.retrain(shop, *BUILT_IN, "blend")

    def events(step, **changes):
        write_events(shop, step, [each | changes for each in random_events(rng, 20, step, True)])

    for change in (
        lambda: None,
        lambda: events(1, user=""),
        lambda: events(2, type="return"),
        lambda: write_items(shop, rng, catalogue, 3),
        lambda: events(4),
        lambda: shutil.rmtree(live_release(shop.workspace).tallies),
        lambda: events(5),
    ):
        change()
        snapshot, live = beats.refresh(shop), live_release(shop.workspace)
        assert not any(measure_release(live, shop.snapshot(), seed=0).values())
        assert 1 <= live.open().predict("u1", "i2", "user-knn")["value"] <= 5
    assert snapshot.info.after


@pytest.mark.parametrize("source", [TIMED, COLUMNS])
def test_models_learn_from_the_window_while_all_that_was_consumed_stays_out(tmp_path, source):
    rng, shop = random.Random(0), Shop(tmp_path, source, window=1_000)
    events = [
        event | {"user": f"u{rng.randrange(300)}", "type": "purchase"}
        for event in random_events(rng, 3_000, 0, False)
    ]
    write_events(shop, "0", events)
    beats.retrain(shop, "popular")

    learnt = shop.snapshot().dataset().log
    assert 800 < len(learnt) < 1_200
    if "time" in source:
        times = sorted(datetime.fromisoformat(event["time"]).timestamp() for event in events)
        assert learnt.time.tolist() == times[-len(learnt) :]
    live = live_release(shop.workspace).open()
    for user in ("u1", "u2", "u3"):
        taken = {event["item"] for event in events if event["user"] == user}
        listed = {result["item"] for result in live.recommend(user, 100)["results"]}
        assert listed == {f"i{item}" for item in range(40)} - taken
