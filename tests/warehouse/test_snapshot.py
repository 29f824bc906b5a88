import shutil
import zlib

import numpy as np

from tests.warehouse.shop import LOG, START, TOTALS, Shop
from twinbeat.warehouse.connection import connect
from twinbeat.warehouse.snapshot_gate import check_snapshot


def check(shop, snapshot=None):
    return check_snapshot(shop.workspace, (snapshot or shop.snapshot()).folder)


def test_the_dataset_is_ordered_typed_and_writable(tmp_path):
    timed = LOG | {"session": "s", "type": "k"}
    untimed = {"name": "likes", "path": "likes.csv", "user": "u", "item": "i"}
    shop = Shop(tmp_path, timed, untimed, consumed=["buy"])
    rows = [("x", "p", 3, "s", "buy"), ("y", "q", 1, "s", "view"), ("", "p", 1, "s", "view")]
    shop.log("a", *rows, ("y", "p", 2, "s", "view"), header="u,i,t,s,k")
    shop.write("likes.csv", "u,i", "z,q")
    shop.ingest()
    snapshot = shop.snapshot()
    expected = {
        "user": np.int32([2, 1, -1, 1, 0]),
        "item": np.int32([1, 1, 0, 0, 0]),
        "time": np.float64([np.nan, 1, 1, 2, 3]) + START,
        "value": np.ones(5),
        "session": np.int32([-1, 0, 1, 0, 2]),
        "consumed": np.bool_([1, 0, 0, 0, 1]),
        "serial": np.int64([4, 1, 2, 3, 0]),
        "type": np.uint32([0, *[zlib.crc32(b"view")] * 3, zlib.crc32(b"buy")]),
        "weight": np.float32([1, 0.2, 0.2, 0.2, 1]),
        "target": np.ones(5, np.bool_),
        "ordered": np.bool_([0, 1, 1, 1, 1]),
    }
    for name, array in vars(snapshot.dataset().events).items():
        np.testing.assert_array_equal(array, expected[name], strict=True)
        assert array.flags.writeable and array.flags.c_contiguous
    assert (snapshot.info.last_serial, snapshot.info.newest_time) == (4, START + 3)

    shutil.copy(tmp_path / "log/a.csv", tmp_path / "log/copy.csv")
    shop.ingest()
    assert shop.snapshot() == snapshot
    shop.configure(timed, untimed, consumed=["BUY", "View"])
    assert shop.snapshot().dataset().events.consumed.all()


def test_an_empty_snapshot_fails(tmp_path):
    shop = Shop(tmp_path, LOG)
    assert "holds events" in check(shop).reason
    assert len(shop.snapshot().dataset().events) == 0


def test_only_recorded_removals_may_shrink_a_snapshot(tmp_path):
    shop = Shop(tmp_path, TOTALS | {"snapshot": True})
    shop.write("log/a.csv", "u,i,v", "x,p,1", "x,q,1", "x,r,1", "x,s,1")
    shop.ingest()
    first = shop.snapshot()
    assert check(shop).passed
    shop.write("log/a.csv", "u,i,v", "x,p,1", "x,q,1", "x,r,1")
    shop.ingest()
    assert check(shop).passed
    assert check(shop, first).passed
    with connect(shop.workspace) as db:
        db.execute("DELETE FROM events WHERE item < 2")
    shop.write("log/b.csv", "u,i,v", "y,p,1")
    shop.ingest()
    assert "Recorded removals" in check(shop).reason


def test_a_restored_or_recreated_warehouse_fails_even_at_the_same_size(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.log("a", ("x", "p", 1))
    shop.ingest()
    backup = shop.workspace.warehouse.read_bytes()
    shop.log("b", ("y", "q", 2))
    shop.ingest()
    assert check(shop).passed
    shop.workspace.warehouse.write_bytes(backup)
    shop.ingest()
    assert "older copy" in check(shop).reason
    shop.workspace.warehouse.unlink()
    shop.ingest()
    assert "start afresh" in check(shop).reason
    (shop.workspace.state / "last-snapshot.json").unlink()
    assert check(shop).passed
