import json
from pathlib import Path

import pytest

from twinbeat.pipeline.settings import Settings
from twinbeat.sources.item_files import read_items
from twinbeat.warehouse.inbox.batches import event_batch, item_batch
from twinbeat.warehouse.inbox.bodies import BatchError

COLUMNS = {"name": "text", "tags": "tags", "price": "number", "look": "vector", "^a$": "category"}
RATINGS = {"user": "u", "item": "i", "time": "t", "value": "v", "min_value": 1, "max_value": 5}
SETTINGS = Settings(
    kind="ratings",
    consumed=["buy"],
    events=[{"path": "log.csv", "timezone": "Europe/Paris", **RATINGS}],
    items=[{"path": "items.csv", "item": "item", "title": "name", "columns": COLUMNS}],
)
GOOD = {"user": "u", "item": "i", "value": 3}


def body(*rows):
    return json.dumps(rows).encode()


def test_cells_mean_what_they_would_in_a_file():
    first, second = event_batch(
        body(
            {"user": 196.0, "item": " 007 ", "value": "4.5", "time": "1970-01-01 01:00:02"},
            {
                "session": 196,
                "item": 2**70,
                "value": 1,
                "time": "1970-01-01T00:00:03Z",
                "type": "a",
            },
        ),
        SETTINGS,
    ).events
    assert first == ("196", "007", None, None, None, 2_000_000, 4.5, 0)
    assert second == (None, str(2**70), "196", "a", None, 3_000_000, 1.0, 0)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"user": None}, "missing_id"),
        ({"item": " "}, "missing_id"),
        ({"item": "x" * 5000}, "malformed_row"),
        ({"item": ["a"]}, "`item` must be text or a number"),
        ({"user": 1e20}, "lost digits"),
        ({"user": "a\0"}, "NUL"),
        ({"type": "x" * 1_000_001}, "1,000,000 bytes"),
        ({"time": "soon"}, "unreadable_time"),
        ({"time": "2999-01-01"}, "future_time"),
        ({"value": None}, "unreadable_value"),
        ({"value": 6}, "value_out_of_range"),
        ({"rating": 3}, "unknown field 'rating'"),
    ],
)
def test_a_bad_row_is_named(change, reason):
    with pytest.raises(BatchError, match=f"row 1: .*{reason}") as refusal:
        event_batch(body(GOOD, GOOD | change, GOOD), SETTINGS)
    assert [fault["index"] for fault in refusal.value.faults] == [1]


@pytest.mark.parametrize(
    "text", [b"", b"{}", b"[1]", b"[NaN]", b'[{"item":"\\ud800"}]', b"[" * 9999]
)
def test_a_body_of_another_shape_is_refused(text):
    with pytest.raises(BatchError):
        item_batch(text, SETTINGS, Path())


def test_a_value_that_would_overflow_a_model_is_refused():
    unbounded = Settings(kind="counts", events=[{"path": "log.csv", "user": "u", "item": "i"}])
    with pytest.raises(BatchError, match="value_out_of_range"):
        event_batch(body(GOOD | {"value": 1e300}), unbounded)


@pytest.mark.parametrize("field", ["title", "name"])
def test_an_item_reads_as_its_row_in_a_file(tmp_path, field):
    file = tmp_path / "items.csv"
    file.write_text("item,name,tags,price,look,^a$\n7,Vélo,red|a b,12,1 0.5,x\n")
    row = {
        "item": 7,
        field: "Vélo",
        "tags": ["red", "a b"],
        "price": 12,
        "look": [1, 0.5],
        "^a$": "x",
    }
    [item] = item_batch(body(row), SETTINGS, tmp_path).items
    assert item == read_items(file, SETTINGS.items[0]).select(item._fields).row(0)


def test_a_posted_image_stays_in_the_workspace_or_the_catalogues_folder(tmp_path):
    catalogue = {"path": "/srv/feed/items.csv", "item": "item", "columns": {"photo": "image"}}
    settings = Settings(events=[{"path": "log.csv", "user": "u", "item": "i"}], items=[catalogue])

    def post(path):
        return item_batch(json.dumps([{"item": "a", "photo": path}]).encode(), settings, tmp_path)

    for path in ("photos/a.jpg", "/srv/feed/a.jpg", "https://shop.example/a.jpg", None):
        assert len(post(path)) == 1
    for path in ("../a.jpg", "/home/ann/a.jpg", "/srv/feed/../a.jpg"):
        with pytest.raises(BatchError, match="outside the workspace"):
            post(path)
