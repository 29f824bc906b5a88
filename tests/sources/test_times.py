from datetime import datetime

import polars as pl
import pytest

from twinbeat.sources.times import as_times

MOMENT = datetime(2024, 3, 4, 15, 30)
SPELLINGS = {
    "iso": [
        "2024-03-04 15:30",
        "2024-03-04T15:30:00.000Z",
        "2024-03-04 17:30:00+02",
        "2024-03-04T10:30:00-05:00",
        "2024-03-04 15:30:00 UTC",
        "2024/03/04 3:30 PM",
        "Mon, 04 Mar 2024 15:30:00 GMT",
        "March 4, 2024 15:30",
        "20240304T153000Z",
    ],
    "day-first": ["04/03/2024 15:30", "4.3.24 15:30:00", "2024-03-04 15:30:00"],
    "month-first": ["3/4/2024 3:30:00 PM", "03-04-24 15:30"],
    "epoch-s": ["1709566200", "1709566200.0"],
    "epoch-ms": ["1709566200000"],
    "spreadsheet-days": ["45355.645833"],
    "%Y%m%d%H%M": ["202403041530"],
}


@pytest.mark.parametrize("time_format", SPELLINGS)
def test_spellings_alone_and_mixed(time_format):
    texts = SPELLINGS[time_format]
    for cells in [texts, texts[::-1], *([text] for text in texts)]:
        assert as_times(pl.Series(cells), time_format).to_list() == [MOMENT] * len(cells)


@pytest.mark.parametrize(
    ("text", "time_format"),
    [
        ("04/03/2024", "iso"),
        ("24-03-04", "iso"),
        ("2024-02-30", "iso"),
        ("03/25/2024", "day-first"),
        ("1709566200", "epoch-ms"),
        ("1709566200000", "epoch-s"),
    ],
)
def test_another_format_is_not_misread(text, time_format):
    assert as_times(pl.Series([text]), time_format).to_list() == [None]


def test_the_zone_applies_only_without_an_offset():
    texts = pl.Series(["2024-03-04 16:30", "2024-03-04 15:30Z"])
    assert as_times(texts, "iso", "Europe/Paris").to_list() == [MOMENT, MOMENT]
    zoned = pl.Series([MOMENT]).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo")
    assert as_times(zoned, "iso", "Europe/Paris").to_list() == [MOMENT]
