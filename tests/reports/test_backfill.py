from datetime import date, timedelta

import pytest

from twinbeat.reports.backfill_report import describe, verdict
from twinbeat.reports.blocks import Table
from twinbeat.warehouse.backfill import DayReport, WindowReport

START, END = date(2024, 1, 1), date(2024, 12, 31)
QUIET = [DayReport(day=START + timedelta(n), rows=10) for n in range(250)]
DAYS = [*QUIET, DayReport(day=END, rows=7, added=3, removed=1)]
WINDOW = "the window 2024-01-01 to 2024-12-31"


def window(days, **facts):
    plain = {"files": 1, "untimed_sources": [], "refused_files": []}
    return WindowReport(start=START, end=END, days=len(days), **plain | facts)


def test_the_total_and_the_changed_days_are_listed():
    (table,) = (block for block in describe(window(DAYS), DAYS) if isinstance(block, Table))
    assert table.columns == ["day", "rows", "added", "removed"]
    assert table.rows == [["total of 251 days", "2,507", "3", "1"], ["2024-12-31", "7", "3", "1"]]


@pytest.mark.parametrize(
    ("days", "facts", "expected"),
    [
        (DAYS, {}, "The backfill added 3 events and removed 1, on 1 of 251 days with rows in"),
        (DAYS, {"dry_run": True}, "This was a dry run, so nothing was changed. The backfill would"),
        (QUIET, {}, f"No change was made in 250 days with rows in {WINDOW}."),
        ([], {}, "The window 2024-01-01 to 2024-12-31 holds no rows"),
    ],
)
def test_the_verdict_says_what_came_of_it(days, facts, expected):
    assert verdict(window(days, **facts), days).startswith(expected)


def test_refusals_are_counted_and_explained():
    days = [DayReport(day=START, rows=4, refused="No row has an item.")]
    read = window(days, refused_files=["a.csv: It changed."])
    assert verdict(read, days).endswith("Refused and left as stored: 1 day and 1 file.")
    assert Table(["refused day", "reason"], [["2024-01-01", days[0].refused]]) in describe(
        read, days
    )
