import json
from datetime import datetime

import polars as pl
import pytest

from twinbeat.core.errors import SourceError
from twinbeat.sources.guessing.guess import guess_column_types, typed_attributes
from twinbeat.sources.item_files import ITEMS, attribute_schema, read_items
from twinbeat.sources.source_settings import ItemSource

TYPES = {"name": "text", "price": "number", "tags": "tags", "lat": "latitude", "v": "vector"}
FRAME = pl.DataFrame(
    {
        "name": ['Oak "chair",\nred', "Lamp", None],
        "price": [12.5, float("inf"), None],
        "tags": [["a b", 'c"d'], [], None],
        "lat": [52.5, 91.0, None],
        "v": [[1.0, 2.5], [1.0, float("nan")], None],
    }
)
NOTHING = dict.fromkeys(TYPES)
ATTRIBUTES = [FRAME.row(0, named=True), NOTHING | {"name": "Lamp"}, NOTHING]


def read(file, text=None, **settings):
    if text is not None:
        file.write_text(text, encoding="utf-8")
    items = read_items(file, ItemSource(path=file.name, item="id", **settings))
    assert items.schema == ITEMS
    return items


def test_every_format_gives_the_same_attributes(tmp_path):
    frame = FRAME.with_row_index("id")
    frame.write_parquet(tmp_path / "x.parquet")
    (tmp_path / "x.jsonl").write_text("\n".join(map(json.dumps, frame.to_dicts())))
    flat = frame.with_columns(pl.col("tags", "v").cast(pl.List(pl.String)).list.join("|"))
    flat.write_csv(tmp_path / "x.csv")
    results = [read(file, columns=TYPES) for file in tmp_path.iterdir()]
    assert all(items.equals(results[0]) for items in results)
    assert results[0]["fault"].count() == 0
    decoded = results[0]["attributes"].str.json_decode(pl.Struct(attribute_schema(TYPES)))
    assert decoded.to_list() == ATTRIBUTES


def test_frames_are_typed_like_files():
    assert guess_column_types(FRAME) == TYPES
    typed = typed_attributes(FRAME, TYPES)
    assert typed.schema == attribute_schema(TYPES)
    assert typed.to_dicts() == ATTRIBUTES


def test_times_images_and_the_filter(tmp_path):
    text = "id,until,photo,sold\na,2024-01-02,p/a.png,no\nb,,/b.png,\nc,soon,,0\nd,,,TRUE\n,,,no\n"
    keep = [{"column": "sold", "none_of": [True]}]
    items = read(tmp_path / "x.csv", text, expires="until", columns={"photo": "image"}, keep=keep)
    assert items.select("expires", "filtered", "fault").rows() == [
        (datetime(2024, 1, 2), False, None),
        (None, False, None),
        (None, False, "unreadable_time"),
        (None, True, None),
        (None, False, "missing_id"),
    ]
    photos = [json.loads(text)["photo"] for text in items["attributes"][:3]]
    assert photos == [f"{tmp_path}/p/a.png", "/b.png", None]


def test_prices_with_another_decimal_mark_are_not_all_dropped(tmp_path):
    with pytest.raises(SourceError, match="`decimal`"):
        read(tmp_path / "x.tsv", "id\tp\na\t1,5\nb\t2,5\nc\t3,5\n", columns={"p": "number"})


NO_DATES = {
    "iso": [
        *("0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC", "0000-00-00 00:00:00"),
        *("1970-01-01", "1969-12-31T19:00:00-05:00", "1900-01-01", "1753-01-01 00:00:00.000"),
        *("1899-12-30", "9999-12-31", "9999-12-31T23:59:59.9999999-08:00", "infinity", "0"),
    ],
    "month-first": ["1/1/0001 12:00:00 AM", "00/00/0000", "1/0/1900", "1/1/1970", "12/31/9999"],
    "epoch-s": ["0", "-1", "0.0", "-62135596800", "253402300799"],
    "epoch-ms": ["0", "-62135596800000", "253402300799999"],
    "spreadsheet-days": ["0", "1", "2958465"],
    "%Y%m%d": ["00000000", "00010101", "19000101", "99991231"],
}


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Tokyo", "America/New_York"])
@pytest.mark.parametrize("time_format", NO_DATES)
def test_marks_for_no_date(tmp_path, time_format, timezone):
    cells = [*NO_DATES[time_format], "1965-06-01T00:00:00Z"]
    text = "id,at\n" + "".join(f"i,{cell}\n" for cell in cells)
    written = {"time_format": time_format, "timezone": timezone}
    items = read(tmp_path / "x.csv", text, created="at", expires="at", **written)
    dates = [None] * (len(cells) - 1) + [datetime(1965, 6, 1)]
    assert items["created", "expires", "fault"].rows() == [(date, date, None) for date in dates]


def test_typed_marks_for_no_date(tmp_path):
    times = [datetime.min, datetime(1970, 1, 1), datetime.max, datetime(2030, 1, 1)]
    pl.DataFrame({"id": list("abcd"), "at": times}).write_parquet(tmp_path / "x.parquet")
    items = read(tmp_path / "x.parquet", expires="at")
    assert items["expires", "fault"].rows() == [(None, None)] * 3 + [(times[-1], None)]
