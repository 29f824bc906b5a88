"""Which column `init` takes for what."""

import tomllib
from datetime import datetime

import polars as pl
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from twinbeat.cli.pipeline import commands
from twinbeat.cli.source_options import SourceOptions, refuse_other_settings
from twinbeat.core.errors import SettingsError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.sources.event_files import read_events
from twinbeat.sources.guessing.guess import guess, guess_column_types
from twinbeat.sources.guessing.template import sources_toml
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import EventSource

DAY = datetime(2024, 3, 25)


def guessed(root, text, items=None, **options):
    (root / "log.txt").write_text(text, encoding="utf-8")
    if items is not None:
        (root / "items.csv").write_text(items, encoding="utf-8")
    found = guess(root, "log.txt", items and "items.csv", **options)
    assert EventSource(**tomllib.loads(sources_toml(found))["events"][0]) == found.events
    events = read_events(root / "log.txt", found.events, found.kind)
    assert not events["fault"].count()
    return found, events


@pytest.mark.parametrize(
    "text",
    [
        "user_id:token\titem_id:token\trating:float\ttimestamp:float\n1\t7\t4\t1711324800.0\n",
        "USER_ID,ITEM_ID,EVENT_VALUE,TIMESTAMP,EVENT_TYPE\n1,7,4,1711324800,rate\n",
        *(
            f"user,item,rating,{name}\n1,7,4,{cell}\n"
            for name, cell in [
                ("watched_on", "2024-03-25"),
                ("Zeitpunkt", "25.03.2024 00:00"),
                ("seen", '"March 25, 2024"'),
                ("t", "1711324800000"),
                ("birth_date,logged", "1990-01-01,2024-03-25T00:00:00Z"),
            ]
        ),
    ],
)
def test_less_usual_names(tmp_path, text):
    found, events = guessed(tmp_path, text)
    assert found.kind == "ratings"
    assert events.select("user", "item", "value", "time").rows() == [("1", "7", 4, DAY)]


@pytest.mark.parametrize(
    ("names", "cells"),
    [
        ("birthday", "1990-01-{user}"),
        ("geboren", "1990-01-{user}"),
        ("erschienen", "1990-01-{item}"),
        ("start,end", "2024-01-{row},2024-02-{row}"),
        ("version", "1.2.{row}"),
        ("trace_id", "17113248{row}"),
    ],
)
def test_what_is_no_lone_date(tmp_path, names, cells):
    rows = (
        f"u{n % 3},i{n % 4}," + cells.format(user=10 + n % 3, item=10 + n % 4, row=10 + n % 17)
        for n in range(40)
    )
    assert guessed(tmp_path, "\n".join([f"user,item,{names}", *rows]))[0].events.time is None


def test_a_date_that_differs_by_user_and_by_item_is_the_time(tmp_path):
    rows = "u,a,2024-01-01\nu,b,2024-01-02\nv,a,2024-01-03\n"
    found, _ = guessed(tmp_path, f"user,course,registration_date\n{rows}")
    assert found.events.time == "registration_date"


def test_mostly_zero_ratings_are_asked_about(tmp_path):
    text = '"User-ID";"ISBN";"Book-Rating"\n1;034545104X;0\n2;0155061224;5\n3;0446520802;0.0\n'
    with pytest.raises(SettingsError, match=r"--kind clicks.*--unseen 0.*--kind ratings"):
        guessed(tmp_path, text)
    for answer, kind, values in [
        ({"kind": "clicks"}, "clicks", [1, 1, 1]),
        ({"unseen": "0"}, "ratings", [5]),
        ({"kind": "ratings"}, "ratings", [0, 5, 0]),
    ]:
        found, events = guessed(tmp_path, text, **answer)
        assert (found.kind, events.filter(filtered=False)["value"].to_list()) == (kind, values)
    assert guessed(tmp_path, text + "4;0446520802;7\n")[0].kind == "ratings"
    with pytest.raises(SettingsError, match="--unseen needs"):
        guessed(tmp_path, "user,item\nu,a\n", unseen="0")


@pytest.mark.parametrize(
    ("column", "role"),
    [("transactionid", "session"), ("session_id", "session"), ("EVENT_VALUE", "value")],
)
def test_a_column_that_only_some_types_fill_has_no_role(tmp_path, column, role):
    text = f"visitorid,event,itemid,{column}\n1,view,a,\n1,view,b,NULL\n1,buy,b,9\n"
    found, _ = guessed(tmp_path, text)
    assert getattr(found.events, role) is None
    assert f"give --{role}" in found.notes[0]
    filled = text.replace("a,\n", "a,9\n").replace("NULL", "9")
    assert getattr(guessed(tmp_path, filled)[0].events, role) == column


def test_a_stray_row_does_not_cost_the_ratings(tmp_path):
    (tmp_path / "x.csv").write_text("user,item,event,rating\nid,id,,\nu,a,rate,4\nu,b,rate,2\n")
    assert guess(tmp_path, "x.csv").events.value == "rating"


def test_an_order_id_on_few_rows_is_no_session(tmp_path):
    rows = "u,a,\nu,b,\nu,c,9\n"
    assert guessed(tmp_path, "user,item,order_id\n" + rows)[0].events.session is None
    assert guessed(tmp_path, "user,item,session\n" + rows)[0].events.session == "session"
    assert guessed(tmp_path, "user,item,n\n" + rows, session="n")[0].events.session == "n"


@pytest.mark.parametrize(
    "name", ["event", "Event Type", "action", "behavior", "action_type", "activity", "feedback"]
)
def test_the_type_column_and_its_types(tmp_path, name):
    rows = "u,a,Cart\nu,a,view\nu,b,view\nu,b,\nu,b,buy\n"
    found, _ = guessed(tmp_path, f"user,item,{name}\n{rows}")
    assert (found.events.type, found.types) == (name, ["view", "Cart", "buy"])


def test_types_come_from_the_whole_log_and_are_few(tmp_path):
    text = "user,item,what\nu,a,view\nu,a,return\n" + "u,a,view\n" * 100_000
    assert guessed(tmp_path, text)[0].types == []
    assert guessed(tmp_path, text, type="what")[0].types == ["view", "return"]
    many = "user,item,event\n" + "".join(f"u,a,t{n}\n" for n in [*range(60), 59])
    types = guessed(tmp_path, many)[0].types
    assert (types[0], len(types)) == ("t59", 50)


def test_ordered_is_only_for_rows_without_a_time(tmp_path):
    untimed, timed = "user,item\nu,a\n", "user,item,time\nu,a,2024-03-25\n"
    assert "# ordered = true" in sources_toml(guessed(tmp_path, untimed)[0])
    assert "ordered" not in sources_toml(guessed(tmp_path, timed)[0])
    for text, options in [(timed, {}), ("user,a\nu,4\n", {"rows": "users"})]:
        with pytest.raises(SettingsError, match="--ordered"):
            guessed(tmp_path, text, ordered=True, **options)
    for columns in ({"user": 1, "item": 2, "time": 3}, {"rows": "users"}):
        with pytest.raises(ValidationError, match="`ordered`"):
            EventSource(path="x", ordered=True, **columns)


def test_the_options_reach_the_settings_and_may_be_repeated(tmp_path):
    (file := tmp_path / "x.csv").write_text("user,item,what,rating\nu,a,view,0\nu,b,rate,4\n")
    words = ["init", "--events", str(file), "--type", "what", "--ordered", "--unseen", "0"]
    assert CliRunner().invoke(commands, [*words, "-w", str(tmp_path)]).exit_code == 0
    [source] = (workspace := Workspace(tmp_path)).settings.events
    assert (source.type, source.ordered, source.keep[0].none_of) == ("what", True, [0])
    refuse_other_settings(workspace, SourceOptions(type="what", ordered=True, unseen="0"))


def test_codes_are_not_numbers():
    frame = pl.DataFrame(
        {
            "ISBN": ["0345451042", "155061224", "044652080X", "0446520802"],
            "isbn13": [9.78e12, 9.79e12, 9.77e12, 9.76e12],
            "Variant SKU": [1001, 1002, 1003, 1004],
            "partNo": [1, 2, 3, 4],
            "ref": [4006381333931, 4006381333932, 4006381333933, 4006381333934],
            "parent_sku": [1, 1, 2, 2],
            "maker:token": [1, 2, 2, 3],
            "pages": [100, 200, 300, 400],
            "sku_count": [1, 2, 3, 4],
            "price": [1_200_000, 3_400_000, 5_600_000, 7_800_000],
        }
    )
    labels, numbers = ["parent_sku", "maker:token"], ["pages", "sku_count", "price"]
    assert guess_column_types(frame) == (
        dict.fromkeys(labels, "category") | dict.fromkeys(numbers, "number")
    )


@pytest.mark.parametrize("name", ["published_at", "Publish Date", "date_created", "release_date"])
def test_the_date_of_publication_is_created(tmp_path, name):
    items = f"item,published,{name}\na,TRUE,25/03/2024\nb,FALSE,01/01/0001\n"
    source = guessed(tmp_path, "user,item\nu,a\n", items)[0].items
    assert read_items(tmp_path / "items.csv", source)["created"].to_list() == [DAY, None]


@pytest.mark.parametrize("cells", [("2024-03-25", "spring 1999"), ("01/02/1995", "01/03/1995")])
def test_a_doubtful_release_date_is_left_alone(tmp_path, cells):
    items = "item,release_date\na,{}\nb,{}\n".format(*cells)
    assert guessed(tmp_path, "user,item\nu,a\n", items)[0].items.created is None


@pytest.mark.parametrize(("seen", "column"), [("mug", "Handle"), ("1002", "Variant SKU")])
def test_a_shop_export(tmp_path, seen, column):
    items = (
        "Handle,Title,Vendor,Type,Tags,Variant SKU,Variant Price,Image Position\n"
        'mug,Stone mug,Acme,Kitchen,"stone, grey",1001,9.00,1\n'
        "mug,,,,,1002,11.00,\nmug,,,,,,,2\nlamp,Desk lamp,Lux,Lighting,brass,1003,30.00,1\n"
    )
    source = guessed(tmp_path, f"user,item\nu,{seen}\n", items)[0].items
    assert (source.item, source.title) == (column, "Title")
    assert {name: found for name, found in source.columns.items() if name != "Handle"} == {
        "Title": "text",
        "Vendor": "category",
        "Type": "category",
        "Tags": "tags",
        "Variant Price": "number",
    }


def test_the_shared_cases(shared):
    def case(name, events="events.csv", items=None, **options):
        return guess(shared / "cases" / name, events, items, **options)

    shop = case("transaction-id")
    assert (shop.events.session, shop.types) == (None, ["view", "transaction"])
    assert sorted(case("dislike-type").types) == ["dislike", "like"]
    assert sorted(case("consumed-typo").types) == ["Purchase", "View"]
    assert case("future-item", items="items.csv").items.created == "published_at"
    assert case("variant-rows", items="products.csv").items.item == "Handle"
    source = case("zero-expiry", items="items.csv").items
    items = read_items(shared / "cases/zero-expiry/items.csv", source)
    assert items["expires", "fault"].rows() == [(None, None)] * 2 + [(datetime(2030, 1, 1), None)]
    source = case("nested-json", "sessions.jsonl", item="events").events
    events = read_events(shared / "cases/nested-json/sessions.jsonl", source, "clicks")
    assert events["item"].to_list() == list("122334")
