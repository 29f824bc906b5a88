import json
from datetime import datetime

import polars as pl
import pytest

from twinbeat.errors import SourceError
from twinbeat.sources.guess import guess_column_types, typed_attributes
from twinbeat.sources.items import ITEMS, attribute_schema, read_items
from twinbeat.sources.settings import ItemSource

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
