"""Exports that were joined end to end, and other text that is not a row."""

import traceback

import pytest
import xlsxwriter

from twinbeat.core.errors import SourceError
from twinbeat.sources.event_files import read_events
from twinbeat.sources.guessing.guess import guess
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import EventSource, ItemSource

FIRST = "User ID,item,rating\nann,lamp,4\n"
SOURCE = EventSource(path="x", user="User ID", item="item", value="rating")


def read(tmp_path, text, source=SOURCE):
    (tmp_path / "x.csv").write_text(text, encoding="utf-8")
    return read_events(tmp_path / "x.csv", source, "ratings")


@pytest.mark.parametrize(
    "second",
    [
        "item,User ID,rating\ndesk,bob,5\n",
        '\ufeff"RATING", user_id ,"Item"\n5,bob,"desk"\n',
        "\nshop,item,userId,rating,utm_2024\nweb,desk,bob,5,1\n",
        "user id,ITEM,rating\nbob,desk,5\n",
    ],
)
def test_each_row_is_read_by_the_header_above_it(tmp_path, second):
    text = FIRST + second + FIRST + "cy,mug,3,9\n"
    events = read(tmp_path, text)
    assert events["fault"].to_list() == [None, "malformed_row"] * 3
    expected = [("ann", "lamp", 4), ("bob", "desk", 5), ("ann", "lamp", 4)]
    assert events[::2].select("user", "item", "value").rows() == expected
    assert read(tmp_path, text, guess(tmp_path, "x.csv").events).equals(events)


def test_columns_by_position_follow_the_first_header(tmp_path):
    events = read(
        tmp_path, "wer,was\nann,lamp\nwas,wer\ndesk,bob\n", EventSource(path="x", user=1, item=2)
    )
    assert events.select("user", "item").row(-1) == ("bob", "desk")


@pytest.mark.parametrize("header", ["item,User ID", "product_id,customer_id,stars"])
def test_a_second_header_without_a_column_is_refused(tmp_path, header):
    with pytest.raises(SourceError, match="record 2 is a second header, with no column"):
        read(tmp_path, f"{FIRST}{header}\ndesk,bob\n")


def test_a_repeated_header_of_one_name_is_no_item(tmp_path):
    (tmp_path / "x.csv").write_text("id\na\nid\nb\n")
    items = read_items(tmp_path / "x.csv", ItemSource(path="x", item="id"))
    assert items["fault"].to_list() == [None, "malformed_row", None]


def test_cells_that_equal_names_are_no_header(tmp_path):
    text = "id,title,size,color,option 1,option 2\na,Mug,S,red,Color,Size\nb,Lamp,M,blue,,\n"
    (tmp_path / "x.csv").write_text(text)
    source = ItemSource(path="x", item="id", columns={"size": "category", "color": "category"})
    assert read_items(tmp_path / "x.csv", source).select("item", "fault").rows() == [
        ("a", None),
        ("b", None),
    ]


def test_a_second_header_in_a_workbook(tmp_path):
    def read_under(header):
        with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
            sheet = book.add_worksheet()
            rows = [["User ID", "item", "rating"], ["ann", "lamp", 4], header, ["bob", "desk", 5]]
            for place, row in enumerate(rows):
                sheet.write_row(place, 0, row)
        return read_events(tmp_path / "x.xlsx", SOURCE, "ratings")["fault"].to_list()

    assert read_under(["User ID", "item", "rating"]) == [None, "malformed_row", None]
    with pytest.raises(SourceError, match="record 2 is a second header, with the columns in"):
        read_under(["item", "User ID", "rating"])


@pytest.mark.parametrize("opening", ["", "```\n", "```csv\n"])
@pytest.mark.parametrize("rows", ["id,title\na,Lamp\nb,Desk\n", "id\na\nb\n"])
def test_a_markdown_fence_is_no_item(tmp_path, opening, rows):
    (tmp_path / "x.csv").write_text(f"{opening}{rows}```\n")
    items = read_items(tmp_path / "x.csv", ItemSource(path="x", item="id"))
    assert items["item"].to_list() == ["a", "b"]


@pytest.mark.parametrize("rest", ["b\0b,desk,5\n", "Zoë,desk,5\0\n", "\0" * 4_096])
def test_a_nul_is_not_blamed_on_the_encoding(tmp_path, rest):
    place = (FIRST + rest).index("\0") + 1
    with pytest.raises(SourceError, match=f"character {place} is a NUL"):
        read(tmp_path, FIRST + rest)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.json", '{"alice": {"item": "a"}}\n' * 1_001),
        ("x.json", '{"item": "a", "alice": 4}\n'),
        ("x.json", '[{"User ID": "alice", "item": "a"}, alice'),
        ("x.json", '{\n"User ID": "alice"\n"item": "a"}'),
        ("x.json", '{"User ID": ["alice"], "item": "a", "rating": 4}\n'),
        ("x.csv", '{"User ID": "alice", "item": "a", "rating": null}\n'),
        ("x.csv", "alice,item,4\n"),
    ],
    ids=range(7),
)
def test_a_refusal_quotes_no_row(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(SourceError) as refused:
        read_events(tmp_path / name, SOURCE, "ratings")
    assert "alice" not in "".join(traceback.format_exception(refused.value))
