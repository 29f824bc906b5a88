import random
from datetime import datetime, timedelta

import pytest

from tests.warehouse.shop import LOG, Shop, backfill

ISO = LOG | {"time_format": "iso"}
FRACTIONS, SECONDS = "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S"
MINUTES, DAYS = "%Y-%m-%d %H:%M", "%Y-%m-%d"


@pytest.fixture
def shop(tmp_path, open_gates):
    return Shop(tmp_path, ISO)


def clicks(count, seed=1, start=datetime(2020, 1, 2, 10)):
    """Few users and items, so that many are repeats within a minute."""
    chance = random.Random(seed)
    times = (start + timedelta(seconds=7 * n + (n and chance.random())) for n in range(count))
    return [(chance.choice("xy"), chance.choice("pq"), time) for time in times]


def lines(rows, pattern, shift=0.0):
    return [f"{u},{i},{time + timedelta(seconds=shift):{pattern}}" for u, i, time in rows]


def save(shop, name, *parts):
    shop.write(f"log/{name}.csv", "u,i,t", *(line for part in parts for line in part))
    return sum(report.stored for report in shop.ingest())


@pytest.mark.parametrize("name", ["a", "copy"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (SECONDS, MINUTES),
        (FRACTIONS, SECONDS),
        (SECONDS, DAYS),
        (MINUTES, SECONDS),
        (DAYS, MINUTES),
    ],
)
def test_a_log_saved_with_other_precision_keeps_its_count(shop, name, before, after):
    rows = clicks(130)
    assert save(shop, "a", lines(rows[:100], before)) == 100
    assert save(shop, name, lines(rows[:100], after)) == 0
    assert save(shop, name, lines(rows[:100], after), lines(rows[100:], SECONDS)) == 30
    assert backfill(shop) == {}


def test_rounded_fractions_and_rows_appended_in_the_same_save(shop):
    rows = clicks(120)
    save(shop, "a", lines(rows[:100], FRACTIONS))
    assert save(shop, "a", lines(rows, SECONDS, shift=0.5)) == 20
    assert save(shop, "a", lines(rows, MINUTES, shift=0.5)) == 0


def test_part_of_a_log_is_recognised_in_an_overlapping_export(shop):
    rows = clicks(150)
    save(shop, "a", lines(rows[:100], SECONDS))
    assert save(shop, "b", lines(rows[60:], MINUTES)) == 50


def test_dates_are_those_of_the_source_time_zone(shop):
    shop.configure(ISO | {"timezone": "Asia/Kolkata"})
    rows = clicks(50, start=datetime(2020, 1, 2, 23, 58))
    save(shop, "a", lines(rows, SECONDS))
    assert save(shop, "a", lines(rows, DAYS)) == 0


@pytest.mark.parametrize("count", [1, 2])
def test_a_tiny_log_is_recognised_under_its_own_name(shop, count):
    rows = clicks(count + 1)[1:]
    save(shop, "a", lines(rows, SECONDS))
    assert save(shop, "a", lines(rows, MINUTES)) == 0


def test_a_repeat_in_the_same_minute_is_another_event(shop):
    rows = [("x", "p", datetime(2020, 1, 2, 10, 0, second)) for second in (0, 20, 40, 50)]
    for name, row in zip("abc", rows, strict=False):
        assert save(shop, name, lines([row], SECONDS)) == 1
    assert save(shop, "all", lines(rows, MINUTES)) == 1


@pytest.mark.parametrize("patterns", [(SECONDS, MINUTES), (MINUTES, SECONDS)])
@pytest.mark.parametrize("name", ["a", "b"])
def test_a_later_file_that_begins_in_the_same_minute_is_all_new(shop, name, patterns):
    last = ("x", "late", datetime(2020, 1, 2, 10, 30, 10))
    later = [("x", "late", last[2] + timedelta(seconds=20 * n)) for n in range(1, 30)]
    save(shop, "a", lines([*clicks(100), last], patterns[0]))
    assert save(shop, name, lines(later, patterns[1])) == 29


def test_two_busy_logs_of_the_same_hour_stay_apart(shop):
    start = datetime(2020, 1, 2, 10)
    for name, first in (("a", 0), ("b", 1)):
        rows = [("x", "p", start + timedelta(seconds=n)) for n in range(first, 600, 2)]
        assert save(shop, name, lines(rows, SECONDS)) == 300


def test_backfill_adds_a_log_and_its_coarser_copy_once(shop):
    for name, pattern in (("a", SECONDS), ("b", MINUTES)):
        shop.write(f"log/{name}.csv", "u,i,t", *lines(clicks(100), pattern))
    assert backfill(shop) == {1: (100, 0)}
    assert [report.stored for report in shop.ingest()] == [0, 0]


def test_new_settings_double_nothing_after_the_seconds_are_gone(shop):
    for pattern in (SECONDS, MINUTES):
        save(shop, "a", lines(clicks(100), pattern))
    shop.configure(ISO | {"constant_type": "view"})
    shop.ingest()
    assert len(shop.events()) == 100
