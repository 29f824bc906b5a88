import random
import shutil
from collections import Counter

import pytest

from tests.warehouse.shop import LOG, START, TOTALS, Shop
from twinbeat.warehouse.intake import pending_files

pytestmark = pytest.mark.usefixtures("open_gate")


def test_a_log_agrees_with_a_plain_model(tmp_path):
    chance, shop = random.Random(1), Shop(tmp_path, LOG)
    files, expected = {}, []
    for _ in range(10):
        name = chance.choice("abc")
        rows = [(chance.choice("xy"), chance.choice(["7", "007"]), chance.randrange(5))] * 2
        rows += [(chance.choice("xy"), "7", chance.randrange(5)) for _ in range(4)]
        files[name] = files.get(chance.choice("abcd"), []) + rows
        shop.log(name, *files[name])
        stored, seen, before = Counter(expected), Counter(), len(expected)
        for row in files[name]:
            seen[row] += 1
            if seen[row] > stored[row]:
                expected.append(row)
        assert [report.stored for report in shop.ingest()] == [len(expected) - before]
    assert shop.events() == sorted(expected, key=lambda row: row[2])


@pytest.mark.parametrize("snapshot", [False, True])
def test_untimed_files_agree_with_a_plain_model(tmp_path, snapshot):
    chance, shop = (
        random.Random(2),
        Shop(tmp_path, TOTALS | {"snapshot": snapshot, "ordered": True}, kind="ratings"),
    )

    def by_pair(rows):
        return {row[:2]: [v for u, i, v in rows if (u, i) == row[:2]] for row in rows}

    expected = {}
    for _ in range(7):
        rows = [("x", chance.choice("pqr"), chance.randint(1, 2)) for _ in range(5)]
        shop.write("log/a.csv", "u,i,v", *(",".join(map(str, row)) for row in rows))
        shop.ingest()
        expected = by_pair(rows) if snapshot else expected | by_pair(rows)
        assert by_pair(shop.events("value")) == expected
    info = shop.snapshot().info
    assert info.events + info.removed == info.last_serial + 1


def test_untimed_rows_match_only_within_their_file(tmp_path):
    shop = Shop(tmp_path, TOTALS, kind="counts")
    shop.write("log/a.csv", "u,i,v", "x,p,10")
    shop.write("log/b.csv", "u,i,v", "x,p,10")
    shop.ingest()
    shop.write("log/a.csv", "u,i,v", "x,p,12")
    shop.ingest()
    assert shop.events("value") == [("x", "p", 10), ("x", "p", 12)]


def test_renaming_a_source_or_a_file_doubles_nothing(tmp_path):
    shop = Shop(tmp_path, TOTALS, kind="counts")
    path = shop.write("log/a.csv", "u,i,v", "x,p,10")
    shop.ingest()
    shop.configure(TOTALS | {"name": "totals"}, kind="counts")
    shop.ingest()
    path.rename(path.with_stem("b"))
    shop.ingest()
    assert shop.events("value") == [("x", "p", 10)]


def test_event_ids_match_within_a_source(tmp_path):
    web = LOG | {"event_id": "e", "path": "log/web*.csv"}
    shop = Shop(tmp_path, web, web | {"name": "app", "path": "log/app.csv"})
    shop.log(
        "web1", ("x", "p", 1, "e1"), ("x", "p", 2, "e1"), ("x", "p", 1, "e2"), header="u,i,t,e"
    )
    later = [("z", "stray", 9, "e1"), ("x", "p", 600, "e2"), ("y", "p", 3, "")]
    shop.log("web2", *later, header="u,i,t,e")
    shop.log("app", ("y", "q", 4, "e1"), header="u,i,t,e")
    assert [(r.stored, r.duplicate) for r in shop.ingest()] == [(2, 1), (2, 1), (1, 0)]
    assert shop.snapshot().item_ids().to_list() == ["p", "stray", "q"]


def test_a_half_written_last_line_is_replaced_once_the_file_grows(tmp_path):
    shop = Shop(tmp_path, LOG)
    for item, end in [("1", ""), ("12", ""), ("123", "\n")]:
        shop.write("log/a.csv", "t,u,i", f"{START},x,p", f"{START + 1},x,{item}", end=end)
        shop.ingest()
        assert shop.events() == [("x", "p", 0), ("x", item, 1)]
    shop.log("a", ("y", "q", 5), ("y", "q", 6), ("y", "q", 7))
    shop.ingest()
    assert (shop.snapshot().info.events, shop.snapshot().info.removed) == (5, 2)


@pytest.mark.parametrize(
    ("change", "remaining"),
    [({"session": "s"}, 4), ({"keep": [{"column": "s", "equals": "s1"}]}, 3)],
)
def test_new_settings_double_nothing_and_keep_overwritten_history(tmp_path, change, remaining):
    shop = Shop(tmp_path, LOG)
    shop.log("a", ("old", "p", 0, "s0"), header="u,i,t,s")
    shop.ingest()
    shop.log("a", ("x", "p", 1, "s1"), ("x", "q", 2, "s2"), header="u,i,t,s")
    shop.log("b", ("x", "q", 2, "s2"), ("y", "q", 3, "s1"), header="u,i,t,s")
    shop.ingest()
    shop.configure(LOG | change)
    shop.ingest()
    events = shop.events()
    assert len(events) == len(set(events)) == remaining
    assert events[0] == ("old", "p", 0)
    assert pending_files(shop.workspace) == []


def test_a_corrected_time_format_moves_the_events(tmp_path):
    shop = Shop(tmp_path, LOG | {"time_format": "month-first"})
    shop.write("log/a.csv", "u,i,t", "x,p,02/01/2020", "x,q,01/01/2020")
    shop.ingest()
    shop.configure(LOG | {"time_format": "day-first"})
    assert [(r.stored, r.duplicate) for r in shop.ingest()] == [(1, 1)]
    assert shop.events() == [("x", "q", 0), ("x", "p", 86_400)]


def test_a_snapshot_source_holds_what_its_files_hold(tmp_path):
    shop = Shop(tmp_path, LOG | {"snapshot": True})
    shop.log("a", ("x", "p", 1), ("x", "both", 2))
    second = shop.log("b", ("x", "both", 2), ("x", "q", 3))
    shop.ingest()
    shop.log("a", ("x", "r", 4))
    shop.ingest()
    assert shop.events() == [("x", "both", 2), ("x", "q", 3), ("x", "r", 4)]
    second.unlink()
    shop.ingest()
    assert shop.events() == [("x", "r", 4)]
    assert shop.ingest() == []
    shutil.rmtree(tmp_path / "log")
    assert shop.ingest()[0].refused
    assert shop.events() == [("x", "r", 4)]


def test_an_event_id_may_move_between_the_files_of_a_snapshot_source(tmp_path):
    shop = Shop(tmp_path, LOG | {"snapshot": True, "event_id": "e"})
    shop.log("b", ("x", "p", 1, "e1"), header="u,i,t,e")
    shop.ingest()
    shop.log("a", ("x", "p", 9, "e1"), header="u,i,t,e")
    shop.log("b", header="u,i,t,e")
    shop.ingest()
    assert shop.events() == [("x", "p", 9)]
