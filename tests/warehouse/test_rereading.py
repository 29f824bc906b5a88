"""What the first reading by a newer reader puts right, and what it leaves alone."""

from contextlib import contextmanager

import polars as pl
import pytest

from tests.warehouse.shop import CATALOGUE, LOG, START, TOTALS, Shop
from twinbeat.core.errors import SourceError
from twinbeat.warehouse import intake, matching
from twinbeat.warehouse.connection import connect
from twinbeat.warehouse.erasure import erase
from twinbeat.warehouse.intake import pending_files
from twinbeat.warehouse.snapshot_gate import check_snapshot
from twinbeat.warehouse.tombstones import add_tombstone

pytestmark = pytest.mark.usefixtures("open_gate")

IS_SWAPPED = pl.col("user") == "swapped"
SWAP = {
    "user": pl.when(IS_SWAPPED).then("item").otherwise("user"),
    "item": pl.when(IS_SWAPPED).then("user").otherwise("item"),
}


@contextmanager
def older_reader(shop, misread=lambda rows: rows):
    """It gets rows wrong as told, and knows nothing of times that lose precision."""
    read = intake.read_events
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(intake, "read_events", lambda *arguments: misread(read(*arguments)))
        patch.setattr(matching.Matcher, "with_resaved", lambda _, rows, matched: matched)
        yield
    with connect(shop.workspace) as db:
        db.execute("UPDATE files SET reader = 0; UPDATE readings SET reader = 0")


@pytest.mark.parametrize("source", [LOG, TOTALS])
def test_files_that_read_the_same_are_read_once_and_change_nothing(tmp_path, source):
    shop = Shop(tmp_path, source, items=[CATALOGUE])
    with older_reader(shop):
        shop.write("items/a.csv", "i,title", "p,Lamp", "q,Desk")
        shop.log("a", ("x", "p", 1, 1), ("x", "p", 1, 1), ("gone", "q", 2, 1), header="u,i,t,v")
        shop.ingest()
        shop.post_events({"user": "x", "item": "p"})
        shop.withdraw("q")
        shop.ingest()
        add_tombstone(shop.workspace, "gone")
        erase(shop.workspace)
    before = shop.snapshot().name
    assert [report.stored for report in shop.ingest()] == [0, 0]
    assert shop.snapshot().name == before
    assert pending_files(shop.workspace) == []


@pytest.mark.parametrize("source", [LOG, TOTALS])
@pytest.mark.parametrize("name", ["a", "rotated"])
def test_misread_events_go_and_overwritten_ones_stay(tmp_path, source, name):
    shop = Shop(tmp_path, source)
    rows = [("x", "p", 2, 1), ("swapped", "p", 3, 1), ("swapped", "q", 4, 1), ("y", "p", 5, 1)]
    with older_reader(shop, lambda rows: rows.with_columns(**SWAP)):
        for content in ([("old", "p", 1, 1)], rows[:2], rows[:3]):
            file = shop.log("a", *content, header="u,i,t,v")
            shop.ingest()
    check_snapshot(shop.workspace, shop.snapshot().folder)
    file.unlink()
    shop.log(name, *rows, header="u,i,t,v")
    shop.ingest()
    assert sorted(row[:2] for row in shop.events()) == sorted(
        [("old", "p"), *(row[:2] for row in rows)]
    )
    assert shop.removals() == {"misread": 2}
    assert check_snapshot(shop.workspace, shop.snapshot().folder).passed


def test_dropped_rows_are_added_and_supersede_no_post(tmp_path):
    shop = Shop(tmp_path, TOTALS, kind="counts")
    with older_reader(shop, lambda rows: rows.head(1)):
        file = shop.write("log/a.csv", "u,i,v", "x,p,10", "x,q,10")
        shop.post_events({"user": "x", "item": "q"})
        shop.ingest()
    file.touch()
    shop.ingest()
    assert sorted(shop.events("value")) == [("x", "p", 10), ("x", "q", 1), ("x", "q", 10)]


@pytest.mark.parametrize("name", ["a", "0", "b"])
def test_a_log_that_was_doubled_without_its_seconds_is_mended(tmp_path, name):
    shop, rows = Shop(tmp_path, LOG), [(f"u{n}", "p", 61 * n) for n in range(60)]
    with older_reader(shop):
        for file, content in (("a", rows), (name, [(u, i, t // 60 * 60) for u, i, t in rows])):
            shop.log(file, *content)
            shop.ingest()
    assert len(shop.events()) == 119
    shop.ingest()
    assert shop.events() == rows
    assert shop.removals() == {"doubled": 59}


def test_a_file_that_the_new_reader_refuses_keeps_its_rows(tmp_path, monkeypatch):
    shop = Shop(tmp_path, LOG)
    with older_reader(shop):
        shop.write("log/a.csv", "u,i,t", f"x,p,{START}")
        shop.ingest()

    def refuse(*_):
        raise SourceError("It is nested.")

    monkeypatch.setattr(intake, "read_events", refuse)
    assert [report.refused for report in shop.ingest()] == ["It is nested."]
    assert (shop.events(), shop.ingest()) == ([("x", "p", 0)], [])


def test_a_catalogue_that_reads_differently_undoes_no_withdrawal(tmp_path, monkeypatch):
    shop, read = Shop(tmp_path, LOG, items=[CATALOGUE]), intake.read_items
    with older_reader(shop), monkeypatch.context() as patch:
        patch.setattr(intake, "read_items", lambda *a: read(*a).with_columns(title=pl.lit("?")))
        file = shop.write("items/a.csv", "i,title", "p,Lamp")
        shop.ingest()
        shop.withdraw("p")
        shop.ingest()
    file.touch()
    shop.ingest()
    assert [listed for _, listed, _ in shop.versions()] == [True, False]


def test_saying_that_rows_are_ordered_reads_nothing_again(tmp_path):
    shop = Shop(tmp_path, TOTALS)
    shop.write("log/a.csv", "u,i,v", "x,p,1")
    shop.ingest()
    shop.configure(TOTALS | {"ordered": True})
    assert pending_files(shop.workspace) == []
