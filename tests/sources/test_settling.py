"""A writer is played by the wait itself: it finishes the file while intake sleeps."""

import gzip
from time import time
from types import SimpleNamespace

import pytest

from tests.warehouse.shop import CATALOGUE, LOG, START, Shop
from twinbeat.core.gates import Verdict
from twinbeat.sources import settling
from twinbeat.warehouse import intake

TEXT = f"t,u,i\n{START},x,p\n{START + 1},x,123\n".encode()
EVENTS = [("x", "p", 0), ("x", "123", 1)]


@pytest.fixture
def while_waiting(monkeypatch):
    monkeypatch.setattr(intake, "screen", lambda *_: Verdict(gate="events", subject="", checks=[]))
    monkeypatch.setattr(settling, "QUIET_SECONDS", 600)

    def while_waiting(act):
        clock = SimpleNamespace(time=time, sleep=lambda seconds: seconds and act())
        monkeypatch.setattr(settling, "time", clock)

    return while_waiting


@pytest.mark.parametrize("whole", [TEXT, gzip.compress(TEXT, mtime=0)], ids=["text", "gzip"])
def test_a_log_is_not_half_taken(tmp_path, while_waiting, whole):
    shop = Shop(tmp_path, LOG)
    file = shop.write("log/a.csv")
    file.write_bytes(whole[:-2])
    while_waiting(lambda: file.write_bytes(whole))
    assert [(r.postponed, r.refused) for r in shop.ingest()] == [(True, None)]
    while_waiting(lambda: None)
    shop.ingest()
    assert shop.events() == EVENTS


def test_a_log_that_never_stands_still_is_taken_as_it_grows(tmp_path, while_waiting, monkeypatch):
    shop = Shop(tmp_path, LOG)
    file = shop.write("log/a.csv")
    file.write_bytes(TEXT[:-3])
    while_waiting(lambda: file.write_bytes(TEXT[: file.stat().st_size + 1]))
    assert shop.ingest()[0].postponed
    monkeypatch.setattr(intake, "LIVE_LOG_SECONDS", 0)
    shop.ingest()
    assert shop.events() == EVENTS[:1]
    file.write_bytes(TEXT)
    shop.ingest()
    assert shop.events() == EVENTS


def test_a_finished_file_needs_no_line_end(tmp_path, while_waiting):
    shop = Shop(tmp_path, LOG)
    shop.write("log/a.csv").write_bytes(TEXT[:-1])
    while_waiting(lambda: None)
    shop.ingest()
    assert shop.events() == EVENTS


def test_a_log_of_whole_lines_is_not_waited_for(tmp_path, while_waiting):
    shop = Shop(tmp_path, LOG)
    shop.write("log/a.csv").write_bytes(TEXT)
    while_waiting(lambda: pytest.fail("waited"))
    assert [report.stored for report in shop.ingest()] == [2]


def test_half_a_catalogue_withdraws_nothing(tmp_path, while_waiting):
    shop = Shop(tmp_path, LOG, items=[CATALOGUE])
    shop.write("log/a.csv").write_bytes(TEXT)
    lines = ["i,title", "p,Lamp", "123,Desk"]
    shop.write("items/a.csv", *lines)
    while_waiting(lambda: None)
    shop.ingest()
    shop.write("items/a.csv", *lines[:2])
    while_waiting(lambda: shop.write("items/a.csv", *lines))
    assert [report.postponed for report in shop.ingest()] == [True]
    assert sorted(shop.versions()) == [("123", True, "Desk"), ("p", True, "Lamp")]
