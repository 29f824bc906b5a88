import tomllib
from datetime import datetime
from pathlib import Path

import pytest

from twinbeat.core.errors import SettingsError, SourceError
from twinbeat.sources.event_files import read_events
from twinbeat.sources.files import find_files
from twinbeat.sources.guessing.guess import guess, read_pairs
from twinbeat.sources.guessing.template import sources_toml
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import EventSource, ItemSource

CHECKOUT = Path(__file__).parents[2]
DAY = datetime(2024, 3, 25)


def guessed(root, text, items=None, **options):
    """The guess, which must survive being written down, and the events read with it."""
    (root / "events.txt").write_text(text, encoding="utf-8")
    if items is not None:
        (root / "items.csv").write_text(items, encoding="utf-8")
    found = guess(root, str(root / "events.txt"), items and "items.csv", **options)
    written = tomllib.loads(sources_toml(found))
    assert written["events"][0]["path"] == "events.txt"
    assert EventSource(**written["events"][0]) == found.events
    assert items is None or ItemSource(**written["items"][0]) == found.items
    return found, read_events(root / "events.txt", found.events, found.kind)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("userId,movieId,rating,timestamp\n1,007,4.5,1711324800\n", {}),
        ("Sales, March\n\nCustomer ID;Stock Code;Stars;Date\n1;007;4,5;25.03.2024\n", {}),
        ("ts\tsku\tuid\tvalue\n1711324800000\t007\t1\t4.5\n", {}),
        ("user|item|rating|day\n1|007|4.5|3/25/24\n", {}),
        ("user item rating date\n1 007 4.5 20240325\n", {}),
        ("1::007::4.5::1711324800\n2::8::3::1711324801\n", {"user": "1", "item": "2"}),
        ('"w ""ho",what,rating,time\n1,007,4.5,2024-03-25\n', {"user": 1, "item": "WHAT"}),
    ],
)
def test_common_logs(tmp_path, text, options):
    found, events = guessed(tmp_path, text, **options)
    assert found.kind == "ratings"
    assert events.select("user", "item", "value", "time").row(0) == ("1", "007", 4.5, DAY)


@pytest.mark.parametrize(
    ("text", "message", "answer"),
    [
        ("user,item,date\n1,a,03/04/2024\n", "time_format", {"time_format": "day-first"}),
        ("user;item;plays\n1;a;1,234\n", "decimal", {"decimal": "."}),
        ("user;item;plays\n1;a;1.234\n", "decimal", {"decimal": ","}),
        ("who,item\nx,a\n", "--user", {"user": "who"}),
        ("1,2\n3,4\n", "--user and --item", {"user": 1, "item": 2}),
    ],
)
def test_doubt_names_the_setting_that_ends_it(tmp_path, text, message, answer):
    with pytest.raises(SettingsError, match=message):
        guessed(tmp_path, text)
    events = guessed(tmp_path, text, **answer)[1]
    assert (events["user"].count(), events["fault"].count()) == (len(events), 0)


def test_a_later_file_settles_the_order_of_dates(tmp_path):
    for day in ("03", "25"):
        (tmp_path / f"{day}.csv").write_text(f"user,item,date\n1,a,04/{day}/2024\n")
    assert guess(tmp_path, ".").events.time_format == "month-first"


@pytest.mark.parametrize(
    ("values", "kind"),
    [("1 1 1", "clicks"), ("1 4 5 3", "ratings"), ("1 1 1 2 4", "counts"), ("3 900", "counts")],
)
def test_kind_from_values(tmp_path, values, kind):
    rows = "".join(f"u,a,{value}\n" for value in values.split())
    assert guessed(tmp_path, "user,item,value\n" + rows)[0].kind == kind


def test_sessions_stand_in_for_users_and_negative_quantities_are_kept_as_returns(tmp_path):
    events = guessed(tmp_path, "InvoiceNo,StockCode,Quantity\n5,a,2\nC6,a,-2\n")[1]
    assert events.select("user", "session", "value", "filtered", "fault").rows() == [
        ("5", "5", 2, False, None),
        ("C6", "C6", -2, False, None),
    ]


def test_catalogue(tmp_path):
    items = (
        "ref;Name;price (€);labels;posted;url\n"
        "a;Oak chair;1.250,50;x|y;25/03/2024;https://example.org/a\n"
        "b;Lamp;3;x;01/03/2024;https://example.org/b\n"
    )
    source = guessed(tmp_path, "user,item\nu,a\n", items)[0].items
    assert read_items(tmp_path / "items.csv", source).row(0)[1:6] == (
        *("a", "Oak chair", DAY, None),
        '{"Name":"Oak chair","labels":["x","y"],"price (€)":1250.5}',
    )


def test_files_of_words_without_a_header(tmp_path):
    log, items = "ann,lamp\nbob,desk\n", "lamp,Red lamp\ndesk,Oak desk\n"
    with pytest.raises(SettingsError, match="--no-header"):
        guessed(tmp_path, log, user="1", item="2")
    found, events = guessed(tmp_path, log, items, user="1", item="2", header=False)
    assert events["user"].to_list() == ["ann", "bob"]
    titles = read_items(tmp_path / "items.csv", found.items)["title"]
    assert titles.to_list() == ["Red lamp", "Oak desk"]


def test_a_time_format_for_the_catalogue_alone(tmp_path):
    log, items = "user,item,time\nu,a,1711324800\n", "item,created\na,03/04/2024\n"
    found, events = guessed(tmp_path, log, items, time_format="day-first")
    assert events["time"][0] == DAY
    assert read_items(tmp_path / "items.csv", found.items)["created"][0] == datetime(2024, 4, 3)


def test_pairs(tmp_path):
    file = tmp_path / "pairs.csv"
    file.write_text("movieId;userId\n007;1\n")
    assert read_pairs(file).rows() == [("1", "007")]
    file.write_text("user,item\n1,\n")
    with pytest.raises(SourceError, match="Record 1"):
        read_pairs(file)


@pytest.mark.skipif(not (CHECKOUT.parent / "shared/data").exists(), reason="needs the public data")
@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("online-retail", 541_909),
        ("eshop-clicks", 165_474),
        ("movielens", 100_836),
        ("lastfm", 92_834),
    ],
)
def test_examples_read_without_a_fault(name, rows):
    root = CHECKOUT / "examples" / name
    settings = tomllib.loads((root / "twinbeat.toml").read_text(encoding="utf-8"))
    log, catalogue = EventSource(**settings["events"][0]), ItemSource(**settings["items"][0])
    events = read_events(*find_files(root, log), log, settings["kind"])
    items = read_items(*find_files(root, catalogue), catalogue)
    assert (len(events), events["fault"].count(), items["fault"].count()) == (rows, 0, 0)
    assert events["item"].is_in(items["item"].implode()).all()
