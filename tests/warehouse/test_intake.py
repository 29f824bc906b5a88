import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.warehouse.shop import LOG, Shop
from twinbeat.core.errors import DamagedError
from twinbeat.pipeline.overview import overview
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse import intake, readings
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.intake import pending_files, take_in

pytestmark = pytest.mark.usefixtures("open_gate")


def test_a_touched_or_moved_file_is_not_read_again(tmp_path):
    shop = Shop(tmp_path / "here", LOG)
    path = shop.log("a", ("x", "p", 1))
    assert [report.path for report in shop.ingest()] == ["log/a.csv"]
    path.touch()
    assert pending_files(shop.workspace) == []
    assert pending_files(Workspace.at(shutil.copytree(shop.root, tmp_path / "there"))) == []


def test_a_source_with_no_file_is_reported(tmp_path):
    shop = Shop(tmp_path, LOG)
    [report] = shop.ingest()
    assert report.refused
    assert overview(shop.workspace).refused == [("log/*.csv", report.refused)]


def test_two_takers_add_a_file_once(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.log("a", ("x", "p", 1), ("x", "p", 1))
    [file] = pending_files(shop.workspace)
    with ThreadPoolExecutor() as pool:
        reports = pool.map(take_in, [shop.workspace] * 2, [file] * 2)
    assert sorted((r.stored, r.duplicate) for r in reports) == [(0, 2), (2, 0)]


def test_a_file_that_changes_while_it_is_read_is_left_for_next_time(tmp_path, monkeypatch):
    shop, read = Shop(tmp_path, LOG), intake.read_events
    shop.log("a", ("x", "p", 1))
    with monkeypatch.context() as patch:
        patch.setattr(
            intake, "read_events", lambda *a: (read(*a), shop.log("a", ("y", "qq", 2)))[0]
        )
        assert shop.ingest()[0].postponed
    shop.ingest()
    assert shop.events() == [("y", "qq", 2)]


def test_a_failure_while_storing_leaves_nothing(tmp_path, monkeypatch):
    shop = Shop(tmp_path, LOG)
    shop.log("a", ("x", "p", 1))

    def fail_last(db, name, **arguments):
        if name == "files/add_reading":
            raise OSError("disk full")
        return run(db, name, **arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk full"):
        patch.setattr(readings, "run", fail_last)
        shop.ingest()
    assert (overview(shop.workspace).events, overview(shop.workspace).users) == (0, 0)
    assert shop.ingest()[0].stored == 1


def test_a_newer_format_is_refused(tmp_path):
    workspace = Workspace.at(tmp_path)
    with connect(workspace) as db:
        run(db, "warehouse/set_format", version=99)
    with pytest.raises(DamagedError, match="Upgrade"), connect(workspace):
        pass
