import random
from datetime import date

import pytest

from tests.warehouse.shop import LOG, TOTALS, D, Shop, backfill, day
from twinbeat.core.errors import SettingsError
from twinbeat.warehouse.backfill import Window
from twinbeat.warehouse.snapshot_gate import check_snapshot

WITH_IDS = LOG | {"event_id": "e"}


@pytest.fixture
def shop(tmp_path, open_gates):
    return Shop(tmp_path, LOG)


@pytest.mark.parametrize("ingested_first", [False, True])
def test_late_and_corrected_rows_replace_the_old(shop, ingested_first):
    shop.log("a", ("u", "x", 1), ("u", "wrong", 2), ("v", "x", D), ("v", "outside", 2 * D))
    shop.ingest()
    assert check_snapshot(shop.workspace, shop.snapshot().folder).passed
    rows = [("u", "x", 1), ("u", "right", 2), ("v", "x", D), ("w", "late", D + 1)]
    shop.log("a", *rows, ("v", "changed", 2 * D))
    if ingested_first:
        shop.ingest()
    before = shop.snapshot().name
    expected = {0: (0, 1)} if ingested_first else {0: (1, 1), 1: (1, 0)}
    assert backfill(shop, 0, 1, dry_run=True) == expected
    assert shop.snapshot().name == before
    assert backfill(shop, 0, 1) == expected
    assert shop.events()[:5] == [*rows, ("v", "outside", 2 * D)]
    assert [serial for *_, serial in shop.events("serial")][0:3:2] == [0, 2]
    after = shop.snapshot()
    assert check_snapshot(shop.workspace, after.folder).passed
    assert backfill(shop, 0, 1) == {}
    assert shop.snapshot().name == after.name


@pytest.mark.parametrize(
    "now",
    [
        None,
        ["not,the,columns", "1,2,3"],
        [("u", "z", D)],
        [("u", "pm", 50_000), ("u", "z", D)],
        [("late", "row", 0), ("u", "z", D)],
        [("u", "pm", 50_000), ("late", "row", 0), ("u", "z", D)],
    ],
    ids=["gone", "refused", "another day", "rolled", "begun afresh, late row", "rolled, late row"],
)
def test_history_stays_when_its_file_no_longer_speaks_for_it(shop, now):
    history = [("u", "am", 100), ("u", "pm", 50_000)]
    file = shop.log("a", *history)
    shop.ingest()
    if now is None:
        file.unlink()
    elif isinstance(now[0], str):
        shop.write("log/a.csv", *now)
    else:
        shop.log("a", *now)
    backfill(shop)
    assert set(history) <= set(shop.events())


def test_a_rolling_log_still_corrects_what_it_covers(shop):
    shop.log("a", ("u", "am", 100), ("u", "noon", 40_000), ("u", "wrong", 50_000))
    shop.ingest()
    shop.log("a", ("u", "noon", 40_000), ("u", "right", 50_000), ("u", "next", D))
    backfill(shop)
    assert [item for _, item, _ in shop.events()] == ["am", "noon", "right", "next"]


def test_an_appended_row_is_taken_back_while_the_file_grows(shop):
    for more in ([], [("v", "wrong", 2)]):
        shop.log("a", ("u", "x", 1), *more)
        shop.ingest()
    shop.log("a", ("u", "x", 1), ("w", "y", 3))
    assert backfill(shop) == {0: (1, 1)}


def test_a_row_that_another_file_holds_stays(shop):
    shop.log("a", ("u", "x", 1), ("u", "y", 2))
    shop.ingest()
    shop.log("a", ("u", "x", 1))
    shop.log("b", ("u", "y", 2), ("u", "z", 3))
    shop.log("c", ("u", "z", 3), ("u", "zz", 4))
    assert backfill(shop) == {0: (2, 0)}
    assert [report.stored for report in shop.ingest()] == [0, 0, 0]


@pytest.mark.parametrize("window", [(0, 0), (3, 3), (0, 3)])
@pytest.mark.parametrize(("old", "new"), [(5, 3 * D), (3 * D, 5)])
def test_an_event_id_follows_its_correction_to_another_day(shop, window, old, new):
    shop.configure(WITH_IDS)
    shop.log("a", ("u", "x", old, "e1"), ("u", "y", D, "e2"), header="u,i,t,e")
    shop.ingest()
    shop.log("a", ("u", "z", new, "e1"), ("u", "y", D, "e2"), header="u,i,t,e")
    assert list(backfill(shop, *window).values()) == [(1, 1)]
    shop.ingest()
    assert sorted(shop.events()) == [("u", "y", D), ("u", "z", new)]
    assert backfill(shop) == {}


def test_a_refused_day_keeps_its_events_even_from_a_move(tmp_path):
    shop = Shop(tmp_path, WITH_IDS)
    rest = [(f"u{n}", "x", D + n, f"n{n}") for n in range(10)]
    shop.log("a", ("u", "x", 1, "e1"), ("u", "y", 2, "e2"), *rest, header="u,i,t,e")
    shop.ingest()
    shop.log("a", ("u", "x", D, "e1"), ("u", "", 2, "e2"), *rest[1:], header="u,i,t,e")
    assert backfill(shop) == {0: None, 1: (0, 1)}
    assert shop.events()[:2] == [("u", "x", 1), ("u", "y", 2)]


def test_only_days_with_rows_are_visited_and_untimed_sources_are_named(shop):
    shop.configure(LOG | {"name": "log"}, TOTALS | {"name": "totals", "path": "totals.csv"})
    shop.log("a", ("u", "x", 1), ("u", "x", 900 * D))
    window = Window(shop.workspace, date.min, date.max)
    assert window.read().untimed_sources == ["totals"]
    assert window.days == [day(0), day(900)]
    shop.configure(TOTALS)
    with pytest.raises(SettingsError, match="no days"):
        backfill(shop)


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_the_warehouse_equals_the_file(shop, seed):
    rng = random.Random(seed)
    frame = [("u", "x", number * D) for number in range(4)]
    for _ in range(3):
        rows = [
            (rng.choice("uv"), rng.choice("xy"), rng.randrange(3) * D + rng.randrange(2))
            for _ in range(rng.randrange(12))
        ]
        shop.log("a", *frame, *rows)
        if rng.random() < 0.5:
            shop.ingest()
        backfill(shop)
        assert sorted(shop.events()) == sorted(frame + rows)
