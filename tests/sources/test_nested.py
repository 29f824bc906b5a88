"""Objects, lists and partition folders as columns."""

import json
from datetime import datetime

import duckdb
import polars as pl
import pytest

from twinbeat.cli.source_options import SourceOptions, refuse_other_settings
from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.pipeline.initialise import initialise
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.event_files import read_events
from twinbeat.sources.files import find_files
from twinbeat.sources.guessing.guess import guess
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import Condition, EventSource

DAY, MILLISECONDS = datetime(2024, 3, 25), 1_711_324_800_000
SESSIONS = [
    {"session": 0, "events": [{"aid": 1, "ts": MILLISECONDS, "type": t} for t in ("view", "cart")]},
    {"session": 1, "events": []},
    {"session": 2, "events": [{"aid": 4, "ts": MILLISECONDS, "type": "view"}]},
]
TRACKED = [
    {
        "user": {"id": user, "created_at": "2020-01-01"},
        "context": {"device": {"type": "phone"}},
        "event": {"name": "view", "timestamp": "2024-03-25"},
        "properties": {"product_id": item, "rating": 4.5, "tags": ["a"]},
    }
    for user, item in [("ann", "007"), ("bob", 'a "b" \\ é')]
]
FORMS = ["x.jsonl", "x.json", "indented.json", "x.parquet", "x.duckdb", "x.csv"]


def save(file, records):
    if file.suffix == ".jsonl":
        file.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif file.name == "indented.json":
        file.write_text("".join(json.dumps(record, indent=2) + "\n" for record in records))
    elif file.suffix == ".json":
        file.write_text(json.dumps(records))
    elif file.suffix == ".parquet":
        pl.DataFrame(records).write_parquet(file)
    elif file.suffix == ".duckdb":
        with duckdb.connect(file) as database:
            database.from_arrow(pl.DataFrame(records).to_arrow()).create("rows")
    else:
        cells = [{key: json.dumps(cell, indent=1) for key, cell in row.items()} for row in records]
        pl.DataFrame(cells).write_csv(file)
    return file


def read(file, **options):
    found = guess(file.parent, file.name, **options)
    return found, read_events(file, found.events, found.kind)


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("item", [None, "events", "events.aid", "aid"])
def test_a_list_of_events_inside_a_record(tmp_path, name, item):
    found, events = read(save(tmp_path / name, SESSIONS), item=item)
    assert events.select("record", "user", "item", "type", "time", "fault").rows() == [
        (1, "0", "1", "view", DAY, None),
        (2, "0", "1", "cart", DAY, None),
        (3, "2", "4", "view", DAY, None),
    ]
    assert (found.events.item, found.types) == ("events.aid", ["view", "cart"])


@pytest.mark.parametrize("name", FORMS)
def test_dotted_paths(tmp_path, name):
    found, events = read(save(tmp_path / name, TRACKED))
    assert found.events.item == "properties.product_id"
    assert events.select("user", "item", "type", "time", "value").rows() == [
        ("ann", "007", "view", DAY, 4.5),
        ("bob", 'a "b" \\ é', "view", DAY, 4.5),
    ]
    keep = [Condition(column="Context.Device.Type", none_of=["phone"])]
    source = found.events.model_copy(update={"keep": keep})
    assert read_events(tmp_path / name, source, "ratings")["filtered"].all()


@pytest.mark.parametrize("name", FORMS)
def test_a_list_of_items_and_lists_inside_lists(tmp_path, name):
    baskets = [{"user": 1, "items": [5, 6]}, {"user": 2, "items": [7]}]
    orders = [{"user": 1, "orders": [{"order_id": 9, "products": [{"id": 5}, {"id": 6}]}]}]
    for folder, records, rows in [
        (tmp_path / "a", baskets, [("1", "5", None), ("1", "6", None), ("2", "7", None)]),
        (tmp_path / "b", orders, [("1", "5", "9"), ("1", "6", "9")]),
    ]:
        folder.mkdir()
        assert (
            read(save(folder / name, records))[1].select("user", "item", "session").rows() == rows
        )


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"user": "session", "item": "events"}, "'events' holds objects, not ids"),
        ({"user": "events", "item": "session"}, "'events' holds lists, not ids"),
        ({"user": "events.aid", "item": "session"}, "inside the list 'events'"),
        ({"user": "session", "item": "events.sku"}, "no column 'events.sku'"),
    ],
)
def test_an_object_or_a_list_is_no_id(tmp_path, name, columns, message):
    with pytest.raises(SourceError, match=message):
        read_events(save(tmp_path / name, SESSIONS), EventSource(path=name, **columns), "clicks")


def test_the_odd_object_or_list_is_quarantined(tmp_path):
    ids = ["a", "[deleted]", "{0F-3A}", "[1] Intro [live]", 7, {"id": 1}, [1, 2], [], {}]
    file = save(tmp_path / "x.jsonl", [{"user": "u", "p": {"item": one}} for one in ids])
    events = read(file)[1]
    assert events["fault"].to_list() == [None] * 5 + ["malformed_row"] * 4
    assert events["item"].head(5).to_list() == list(map(str, ids[:5]))


@pytest.mark.parametrize("name", FORMS)
def test_escapes_inside_a_list_are_kept(tmp_path, name):
    ids = ["a\\b", "a\\n", 'a"\n"b', "a\tb\x07c", "é😀", "a\\"]
    records = [{"user": 1, "events": [{"p": {"item": one}}]} for one in ids]
    assert read(save(tmp_path / name, records))[1]["item"].to_list() == ids


def test_broken_records_keep_their_place(tmp_path):
    lines = [json.dumps(SESSIONS[0]), '{"session": 1, "events": [{"aid', '{"session": 3}']
    lines.append('{"session": 4, "events": [null, {"aid": 5}, 6]}')
    lines.append('{"session": 5, "events": {"aid": 7}}')
    (file := tmp_path / "x.jsonl").write_text("\n".join(lines))
    events = read_events(file, EventSource(path="x", user="session", item="events.aid"), "clicks")
    assert events.select(pl.coalesce("fault", "item")).to_series().to_list() == [
        *("1", "1", "malformed_row", "missing_id", "missing_id", "5", "missing_id", "7")
    ]


def test_a_rare_field_is_found(tmp_path):
    records = [{"user": 1, "p": {"item": 2}} for _ in range(5_000)]
    records[2_003] = {"user": 1, "p": {"item": 2, "type": "return"}, "s": {"id": 8}}
    source = EventSource(path="x", user="user", item="p.item", type="p.type", session="s.id")
    events = read_events(save(tmp_path / "x.jsonl", records), source, "clicks")
    assert events.drop_nulls("type").select("record", "session").rows() == [(2_004, "8")]


def test_init_asks_which_field_and_may_be_repeated(tmp_path):
    file = save(tmp_path / "x.jsonl", [{"user": 1, "seen": [{"what": 2, "n": 3}]}])
    with pytest.raises(SettingsError, match=r"--item one of 'seen\.what', 'seen\.n'"):
        read(file, item="seen")
    initialise(workspace := Workspace(tmp_path), save(file, SESSIONS), None, item="events")
    refuse_other_settings(workspace, SourceOptions(item="events"))
    with pytest.raises(SettingsError, match="differs"):
        refuse_other_settings(workspace, SourceOptions(item="session"))


def test_a_nested_catalogue(tmp_path):
    products = [
        {"id": 1, "title": "Mug", "details": {"price": 9.5}, "variants": [{"sku": 1}, {"sku": 2}]},
        {"id": 4, "title": "Lamp", "details": {"price": 30}, "variants": [{"sku": 3}]},
    ]
    file = save(tmp_path / "indented.json", [{"products": products}])
    source = guess(tmp_path, save(tmp_path / "x.jsonl", SESSIONS).name, file.name).items
    assert source.columns == {"products.title": "text", "products.details.price": "number"}
    assert read_items(file, source).select("item", "title").rows() == [("1", "Mug"), ("4", "Lamp")]


@pytest.mark.parametrize("name", ["x.csv", "x.parquet", "x.jsonl"])
@pytest.mark.parametrize(
    "day", ["date=2024-03-{:02}", "dt=202403{:02}", "year=2024/month=3/day={}"]
)
def test_partition_folders_are_columns(tmp_path, name, day):
    for number, event in [(4, "add%20to%20cart"), (25, "view"), (26, "__HIVE_DEFAULT_PARTITION__")]:
        (folder := tmp_path / "log" / day.format(number) / f"event={event}").mkdir(parents=True)
        save(folder / name, [{"user": number, "item": 7}])
    found = guess(tmp_path, "log")
    source = found.events.model_copy(update={"keep": [Condition(column="event", present=True)]})
    events = pl.concat(read_events(file, source, "clicks") for file in find_files(tmp_path, source))
    assert events.sort("time").select("user", "type", "time", "filtered").rows() == [
        ("4", "add to cart", datetime(2024, 3, 4), False),
        ("25", "view", DAY, False),
        ("26", None, datetime(2024, 3, 26), True),
    ]
    assert found.types == ["add to cart", "view"]


def test_a_partition_changes_nothing_else(tmp_path):
    (folder := tmp_path / "date=2020-01-01" / "shop=de").mkdir(parents=True)
    (folder / "x.csv").write_text("user,item,qty,date\nu,a,1,2024-03-25\nTotal,,1,\n")
    events = read(folder / "x.csv")[1]
    assert events.select("time", "filtered").rows() == [(DAY, False), (None, True)]
    (folder / "x.csv").write_text("user,a\nu,4\n")
    assert read(folder / "x.csv", rows="users")[1]["item"].to_list() == ["a"]
