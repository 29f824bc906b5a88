import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import date
from itertools import count, takewhile

import polars as pl
import pytest

import twinbeat
from tests.support import Shop, command, eventually
from twinbeat.core.errors import GateError, SettingsError, TwinbeatError
from twinbeat.flows import backfill, forget, refresh, retrain
from twinbeat.pipeline.forgetting import Horizon
from twinbeat.pipeline.releases.active import read_active
from twinbeat.tasks import training
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.tombstones import add_tombstone

USER = "q7-private-zx91"
FIRST, SECOND = date(2024, 7, 1), date(2024, 7, 2)


def items_of(shop, count):
    return pl.read_csv(shop.root / "items.csv", infer_schema=False)[:count, 0].to_list()


def files_holding(shop, text):
    files = (path for path in shop.state.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]


def test_backfill_publishes_the_good_days_then_fails_for_the_refused_one(trained):
    a, b = items_of(trained, 2)
    trained.add_events("one", [("ann", a), ("bob", a)], at=f"{FIRST} 10:00:00")
    trained.add_events("two", [("cy", a)], at=f"{SECOND} 10:00:00")
    refresh(trained.root)
    before = trained.status()
    trained.add_events("one", [("ann", b)], at=f"{FIRST} 10:00:00")
    trained.add_events("two", [("cy", None)], at=f"{SECOND} 10:00:00")
    with pytest.raises(GateError, match="refused 2024-07-02") as refusal:
        backfill(trained.root, FIRST, SECOND)
    assert [(day.added, day.removed) for day in refusal.value.report.days] == [(1, 2), (0, 0)]
    after = trained.status()
    assert (after.events, after.release > before.release) == (before.events - 1, True)
    assert not backfill(trained.root, FIRST, FIRST).release.published
    with pytest.raises(SettingsError, match="after its end"):
        backfill(trained.root, SECOND, FIRST)


def test_a_dry_run_prints_the_changes_and_writes_nothing(trained):
    trained.add_events("one", [("ann", "new")], at=f"{FIRST} 10:00:00")
    before = trained.warehouse.read_bytes()
    done = command("backfill", "--from", FIRST, "--to", SECOND, "--dry-run", "-w", trained.root)
    assert done.stdout.splitlines()[1].split() == ["2024-07-01", "1", "1", "0"]
    assert "This was a dry run" in done.stdout and "would add 1 event" in done.stdout
    assert trained.warehouse.read_bytes() == before


def test_an_interrupted_forget_is_finished_and_leaves_no_byte_of_the_id(
    trained, prefect, prefect_server
):
    trained.add_events("one", [(USER, item) for item in items_of(trained, 5)])
    with (trained.root / "events/one.csv").open("a") as file:
        file.write(f"{USER},a,b,c,too,many\n")
    retrain(trained.root)
    before = trained.status()
    for leftover in ("releases/.draft", "snapshots/.00.partial"):
        (trained.state / leftover).mkdir()
        (trained.state / leftover / "ids").write_text(USER)
    assert trained.warehouse in files_holding(trained, USER)
    add_tombstone(trained, USER)
    erase(trained)
    refresh(trained.root)

    summary = forget(trained.root, USER)
    assert summary.repeated
    active, after = read_active(trained), trained.status()
    assert (active.earlier, set(active.models)) == ([], set(before.models))
    assert not Horizon.of(trained).taints(*active.models.values())
    assert [len(list(trained.models.glob(f"{name}/*"))) for name in active.models] == [1, 1, 1]
    assert [folder.name for folder in trained.releases.glob("*/")] == [summary.release]
    assert (after.events, after.users) == (before.events - 5, before.users - 1)

    trained.add_events("again", [(USER, "x"), ("ann", "x")])
    backfill(trained.root, date(2024, 6, 30), date(2024, 6, 30))
    assert trained.status().events == after.events + 1
    assert files_holding(trained, USER) == []
    told = []
    for read in prefect.read_flow_runs, prefect.read_task_runs, prefect.read_artifacts:
        told += takewhile(bool, (read(offset=offset, limit=200) for offset in count(0, 200)))
    assert USER not in repr([[each.model_dump() for each in some] for some in told])


def test_an_unknown_user_is_told_so_and_kept_out(trained):
    before = trained.status()
    assert "unknown" in command("forget", USER, "-w", trained.root).stdout
    trained.add_events("one", [(USER, "x")])
    assert not refresh(trained.root).published
    assert trained.status().models == before.models


def test_a_model_that_cannot_be_fitted_again_is_dropped(trained, monkeypatch):
    trained.add_events("one", [(USER, "x")])
    refresh(trained.root)
    monkeypatch.setattr(training, "unmet_need", lambda cls, _: cls.name == "c5" and "no values")
    assert forget(trained.root, USER).dropped_models == ["c5"]
    assert set(trained.status().models) == {"item-knn", "popular"}
    assert not list(trained.models.glob("c5/*"))


def test_forgetting_the_only_user_leaves_nothing_live_until_the_next_retrain(tmp_path, prefect):
    shop = Shop.create(tmp_path / "shop", use=["popular"])
    (shop.root / "events/history.csv").unlink()
    shop.add_events("one", [(USER, "x"), (USER, "y")])
    retrain(shop.root)
    reader = twinbeat.open(shop.root)
    assert forget(shop.root, USER).release is None
    assert files_holding(shop, USER) == []
    assert shop.status().release is None
    with pytest.raises(TwinbeatError):
        reader.recommend(USER)
    shop.add_events("two", [("ann", "x")])
    assert retrain(shop.root).release == reader.recommend("ann")["release"]


def test_a_slow_retrain_from_before_leaves_nothing_active(trained, monkeypatch):
    trained.add_events("one", [(USER, "x")])
    fit, started, go_on = training.fit_version, threading.Event(), threading.Event()

    def slow_at_first(*arguments):
        if not started.is_set():
            started.set()
            go_on.wait(90)
        return fit(*arguments)

    monkeypatch.setattr(training, "fit_version", slow_at_first)
    first = trained.status().release
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(copy_context().run, retrain, trained.root, ["popular"])
        assert started.wait(90)
        forgetting = pool.submit(copy_context().run, forget, trained.root, USER)
        eventually(lambda: trained.status().release != first)
        assert not forgetting.done()
        go_on.set()
        slow.result(), forgetting.result()
    assert not Horizon.of(trained).taints(*read_active(trained).models.values())
    assert len(list(trained.models.glob("popular/*"))) == 1
    assert files_holding(trained, USER) == []
