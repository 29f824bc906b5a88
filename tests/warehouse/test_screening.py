import json

import pytest

from tests.warehouse.shop import LOG, START, Shop
from twinbeat.pipeline.overview import overview, quarantined_rows


def rows(good, bad):
    return [("x", "p", time) for time in range(good)] + [("", "p", 0)] * bad


@pytest.mark.parametrize(
    ("good", "bad", "refused"), [(9, 1, False), (190, 10, False), (189, 11, True), (1, 2, True)]
)
def test_too_many_faults_refuse_a_file_whole(tmp_path, good, bad, refused):
    shop = Shop(tmp_path, LOG)
    shop.log("a", *rows(good, bad))
    [report] = shop.ingest()
    stored = overview(shop.workspace)
    assert bool(report.refused) == bool(stored.refused) == refused
    assert (stored.events, stored.quarantined) == ((0, 0) if refused else (good, bad))


def test_a_refused_file_waits_for_the_suite_to_change(tmp_path):
    shop = Shop(tmp_path, LOG)
    shop.log("a", *rows(1, 2))
    assert "2 with missing_id" in shop.ingest()[0].refused
    assert shop.ingest() == []
    lenient = {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": "exact_faulty_share", "max_value": 1},
    }
    shop.write("expectations/events.json", json.dumps({"expectations": [lenient]}))
    assert shop.ingest()[0].stored == 1
    assert overview(shop.workspace).refused == []


def test_a_grown_file_is_quarantined_once(tmp_path, open_gate):
    shop = Shop(tmp_path, LOG)
    for more in ([], [("y", "q", 9)]):
        shop.log("a", *rows(2, 1), *more)
        shop.ingest()
    [(file, record, reason, row)] = quarantined_rows(shop.workspace).rows()
    assert (file, record, reason) == ("log/a.csv", 3, "missing_id")
    assert str(START) in row
