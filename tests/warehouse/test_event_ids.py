import random

import pytest

from tests.warehouse.shop import LOG, TOTALS, D, Shop, backfill
from twinbeat.warehouse.inbox.segments import Segments

HEADER = "u,i,t,e"


@pytest.fixture
def shop(tmp_path, open_gates):
    return Shop(tmp_path, LOG | {"event_id": "e"})


def export(start, seed, rows=40):
    """Ids count from 0. With so few users and items, many meet theirs again by chance."""
    chance = random.Random(seed)
    return [(chance.choice("xy"), chance.choice("pq"), start + n, n) for n in range(rows)]


def without_ids(rows):
    return sorted(row[:3] for row in rows)


@pytest.mark.parametrize(
    ("names", "apart", "seeds"),
    [
        ("abc", D, (1, 2, 3)),
        ("abc", 600, (1, 2, 3)),
        ("aaa", 3_600, (1, 2, 3)),
        ("abc", D, [1] * 3),
    ],
    ids=["daily", "every ten minutes", "under one name", "the same users and items each day"],
)
def test_ids_that_restart_lose_nothing(shop, names, apart, seeds):
    exports = [export(n * apart, seed) for n, seed in enumerate(seeds)]
    for name, rows in zip(names, exports, strict=True):
        shop.log(name, *rows, header=HEADER)
        assert [report.stored for report in shop.ingest()] == [40]
    assert backfill(shop) == {}
    assert sorted(shop.events()) == without_ids(row for rows in exports for row in rows)


def test_ids_may_restart_within_a_file_that_also_resends(shop):
    rows = export(0, 1) + export(D, 2)
    user, item, time, event_id = rows[-1]
    shop.log("a", *rows, (user, item, time + 90, event_id), header=HEADER)
    assert [(r.stored, r.duplicate) for r in shop.ingest()] == [(80, 1)]


def test_a_row_added_to_a_restarted_export_is_not_taken_for_a_resend(shop):
    shop.log("a", *export(0, 1), ("x", "p", 50, 40), header=HEADER)
    for more in ([], [("x", "p", D + 50, 40)]):
        shop.log("b", *export(D, 2), *more, header=HEADER)
        shop.ingest()
    assert len(shop.events()) == 82


def test_overlapping_exports_that_each_count_from_one_share_their_events(shop):
    rows = [(f"u{n}", "p", 60 * n) for n in range(30)]
    for name, part in (("a", rows[:20]), ("b", rows[10:])):
        shop.log(name, *((*row, n) for n, row in enumerate(part)), header=HEADER)
    shop.ingest()
    assert backfill(shop) == {}
    assert shop.events() == rows


@pytest.mark.parametrize("later", [5, 3 * D])
@pytest.mark.parametrize("name", ["a", "b"])
def test_an_event_that_is_sent_again_counts_once(shop, name, later):
    rows, more = export(0, 1), [("z", "p", later + n, 100 + n) for n in range(3)]
    shop.log("a", *rows, header=HEADER)
    shop.ingest()
    user, item, time, event_id = rows[7]
    resent = (user, item, time + later, event_id)
    shop.log(name, *(rows if name == "a" else []), resent, *more, header=HEADER)
    shop.ingest()
    assert backfill(shop) == {}
    assert sorted(shop.events()) == without_ids(rows + more)


def test_a_whole_batch_with_long_ids_is_sent_again_days_later(shop):
    for name, start in (("a", 0), ("b", 3 * D)):
        shop.log(name, *((*row[:3], f"{row[3]:032}") for row in export(start, 1)), header=HEADER)
    assert backfill(shop) == {0: (40, 0)}
    assert [report.stored for report in shop.ingest()] == [0, 0]


@pytest.mark.parametrize("source", [LOG, TOTALS])
def test_the_lines_of_an_order_share_its_id(shop, source):
    shop.configure(source | {"event_id": "e", "value": "v", "type": "k"}, kind="counts")
    lines = [("p", 1, "buy"), ("q", 1, "buy"), ("q", 2, "buy"), ("q", 2, "return"), ("p", 1, "buy")]
    shop.log("a", *(("x", item, 0, "o1", *rest) for item, *rest in lines), header="u,i,t,e,v,k")
    assert [(r.stored, r.duplicate) for r in shop.ingest()] == [(4, 1)]


def test_visitors_are_told_apart_by_their_sessions(shop):
    shop.configure(LOG | {"event_id": "e", "session": "s"})
    shop.log("a", ("", "p", 1, "e1", "s1"), ("", "p", 1, "e1", "s2"), header="u,i,t,e,s")
    shop.log("b", ("", "p", 1, "e1", "s3"), ("", "p", 9, "e1", "s1"), header="u,i,t,e,s")
    assert [report.stored for report in shop.ingest()] == [2, 1]


@pytest.mark.parametrize("ingested_first", [False, True])
def test_a_correction_replaces_its_event_although_ids_restart(shop, ingested_first):
    first, second = export(0, 1), export(D, 2)
    shop.log("a", *first, header=HEADER)
    shop.log("b", *second, header=HEADER)
    shop.ingest()
    second[5] = (second[5][0], "right", 3 * D, 5)
    shop.log("b", *second, header=HEADER)
    if ingested_first:
        shop.ingest()
    assert backfill(shop) == {3: (int(not ingested_first), 1)}
    assert sorted(shop.events()) == without_ids(first + second)


def test_backfill_keeps_an_export_that_a_restarted_one_has_overwritten(shop):
    shop.log("a", *export(0, 1), header=HEADER)
    shop.ingest()
    shop.log("a", *export(3_600, 2), header=HEADER)
    assert backfill(shop) == {0: (40, 0)}


def test_a_corrected_value_waits_for_a_backfill(shop):
    shop.configure(LOG | {"event_id": "e", "value": "v"}, kind="ratings")
    for value in (3, 5):
        shop.log("a", ("x", "p", 1, "e1", value), header="u,i,t,e,v")
        shop.ingest()
    assert shop.events("value") == [("x", "p", 3)]
    backfill(shop)
    assert shop.events("value") == [("x", "p", 5)]


def test_a_posted_id_is_a_retry_only_for_the_same_user_and_item(shop):
    for user, item in ("xp", "yp", "xq", "xp"):
        shop.post_events({"user": user, "item": item, "event_id": "1"})
        shop.ingest()
        Segments(shop.workspace.inbox).delete_through(shop.snapshot().info.inbox)
    assert [row[:2] for row in shop.events()] == [("x", "p"), ("y", "p"), ("x", "q")]
