from datetime import timedelta

import numpy as np
import pytest

from tests.support import MARKET
from twinbeat.core.storage import write_json
from twinbeat.flows import ingest
from twinbeat.pipeline.drift import assess, excess_distance
from twinbeat.pipeline.releases.active import editing_active
from twinbeat.warehouse.snapshot import Snapshot
from twinbeat.warehouse.snapshotting import take_snapshot

USER, ITEM = MARKET.events.row(0)[:2]


def after(shop, pairs):
    shop.add_events("today", pairs)
    ingest(shop.root)
    return Snapshot(take_snapshot(shop))


@pytest.mark.parametrize("items", [5, 200, 100_000])
@pytest.mark.parametrize("events", [200, 5_000])
def test_chance_alone_stays_under_the_threshold(items, events):
    weights = 1 / np.arange(1, items + 1)
    draws = np.random.default_rng(0).choice(items, (50, 2, events), p=weights / weights.sum())
    assert max(excess_distance(*pair) for pair in draws) < 0.2


def test_a_large_sample_gives_the_share_that_moved():
    before, since = np.random.default_rng(0).integers(10, size=(2, 100_000))
    since[:40_000] = 10
    assert excess_distance(before, since) == pytest.approx(0.4, abs=0.02)


def test_a_handful_of_arrivals_is_measured_but_asks_for_nothing(trained):
    pairs = [("newcomer", ITEM), (USER, "new"), ("newcomer", "new"), (USER, ITEM)]
    drift = assess(trained, after(trained, pairs))
    assert (drift.events, drift.arrivals, drift.asked) == (4, 0.75, False)


def test_more_of_the_same_asks_for_nothing(trained):
    drift = assess(trained, after(trained, MARKET.events.tail(300).select("user", "item").rows()))
    assert (drift.events, drift.arrivals, drift.asked) == (300, 0, False)


def test_drift_asks_once_in_a_cool_down_and_never_after_a_rollback(trained):
    snapshot = after(trained, [(USER, ITEM)] * 300)
    with editing_active(trained) as active:
        active.rolled_back = True
    assert not assess(trained, snapshot).asked
    with editing_active(trained) as active:
        active.rolled_back = False

    assert [assess(trained, snapshot).asked for _ in range(2)] == [True, False]

    long_ago = active.models["c5"].fitted_at - timedelta(hours=7)
    write_json(trained.state / "early-retrain.json", {"asked_at": long_ago.isoformat()})
    assert assess(trained, snapshot).asked
