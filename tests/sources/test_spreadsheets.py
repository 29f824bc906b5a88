"""What spreadsheets do to files: guarded and rounded ids, totals, and accountants' numbers."""

import polars as pl
import pytest
import xlsxwriter

from twinbeat.core.errors import SourceError
from twinbeat.pipeline import exports
from twinbeat.sources.event_files import read_events
from twinbeat.sources.guessing.guess import guess, read_pairs
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import ItemSource


def read(folder, text=None, name="log.csv", **options):
    if text is not None:
        (folder / name).write_text(text, encoding="utf-8")
    found = guess(folder, name, **options)
    return found, read_events(folder / name, found.events, found.kind)


def test_a_text_formula_is_its_text(tmp_path):
    text = 'user,item\n="007","=""08"""\n=1+1,a="b"\n\'7,1E5\n'
    rows = read(tmp_path, text)[1].select("user", "item").rows()
    assert rows == [("007", "08"), ("=1+1", 'a="b"'), ("'7", "1E5")]
    grid = read(tmp_path, ',="01"\n="007",4\n', rows="users")[1]
    assert grid.select("user", "item").rows() == [("007", "01")]


@pytest.mark.parametrize("rounded", ["1.23457E+11", "1,23457E+11", "1e+12"])
def test_a_rounded_id_is_never_taken(tmp_path, rounded):
    text = "user;item\n" + "1;2\n" * 2_000 + f"{rounded};2\n1;{rounded}\n"
    found, events = read(tmp_path, text)
    assert events["fault"].to_list() == [None] * 2_000 + ["rounded_id"] * 2
    assert "as text" in found.notes[-1]
    file = tmp_path / "log.csv"
    items = read_items(file, ItemSource(path="x", item="item", delimiter=";"))
    assert items["fault"][-1] == "rounded_id"
    with pytest.raises(SourceError, match=r"Record 2001.*as text"):
        read_pairs(file)
    grid = read(tmp_path, f"user;a\nu;1\n{rounded};2\n", rows="users")[1]
    assert grid["fault"].to_list() == [None, "rounded_id"]


def test_a_workbook_keeps_long_ids_only_as_text(tmp_path):
    rows = [["user", "item"], [123456789012345, "1234567890123456789"], [1234567890123450, "2"]]
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate(rows):
            sheet.write_row(place, 0, row)
    events = read(tmp_path, name="log.xlsx")[1]
    assert events.select("user", "item").row(0) == ("123456789012345", "1234567890123456789")
    assert events["fault"].to_list() == [None, "rounded_id"]


@pytest.mark.parametrize("name", ["values.csv", "values.parquet"])
def test_an_export_can_be_fed_back_as_pairs(tmp_path, name):
    ids = ["=1+1", "+49 30", "-x", "-7", "@ann", '="007"', "'tis", "007", 'a,"b"']
    pairs = pl.DataFrame({"user": ids, "item": ids[::-1]})
    exports.write([pairs.with_columns(prediction=3.5, source=pl.lit("svd"))], tmp_path / name)
    assert read_pairs(tmp_path / name).equals(pairs)


@pytest.mark.parametrize(
    "last", ["Total,,12", "TOTAL:,6,12", ",Summe,12", "Grand Total,Grand Total,"]
)
def test_a_total_is_filtered_and_does_not_sway_the_guess(tmp_path, caplog, last):
    found, events = read(tmp_path, f"user,item,value\n1,1,4\n2,2,5\n3,3,3\n{last}\n")
    assert (found.kind, events["fault"].count()) == ("ratings", 0)
    assert events["filtered"].to_list() == [False, False, False, True]
    assert "The totals" in found.notes[-1]
    assert len(read_pairs(tmp_path / "log.csv")) == 3
    assert "The totals" in caplog.text


@pytest.mark.parametrize("rows", ["1,1\n2,Total", "1,1\nTotal,a", "Total,1\nTotal,2", "Total,1"])
def test_an_id_may_be_total(tmp_path, rows):
    assert not read(tmp_path, f"user,item\n{rows}\n")[1]["filtered"].any()


def test_accountants_numbers_and_float_ids_with_a_comma(tmp_path):
    events = read(tmp_path, "user;item;rating\n17,0;a;(1,5)\n8,0;a;2,5-\n9,0;a;0,5\n")[1]
    assert events.select("user", "value").rows() == [("17", -1.5), ("8", -2.5), ("9", 0.5)]


def test_totals_added_to_a_catalogue_or_grid_later(tmp_path):
    found = read(tmp_path, "user,a,b\nu,1,2\n", rows="users")[0]
    (tmp_path / "log.csv").write_text("user,a,b\nu,1,2\nv,2,\nTotal,3,2 items\nMean,1.5,\n")
    events = read_events(tmp_path / "log.csv", found.events, "ratings")
    assert events["filtered"].to_list() == [False] * 3 + [True] * 3
    items = read_items(tmp_path / "log.csv", ItemSource(path="x", item=1))
    assert items["filtered"].to_list() == [False, False, True, True]


def test_a_year_or_a_grade_is_not_negative(tmp_path):
    rows = "1,1,4\n" * 50 + "1,1,(2000)\n1,1,4-\n1,1,($4)\n"
    events = read(tmp_path, f"user,item,rating\n{rows}")[1]
    assert events["value"].tail(3).to_list() == [None, None, -4]


@pytest.mark.parametrize(
    ("header", "last", "filtered"),
    [
        ("title,id,year", "Sum: Forty Tales,20,2009", False),
        ("title,id,year", "Total: 2 items,,", True),
        (",id,year", "2,Total,50", True),
    ],
)
def test_a_total_is_told_from_an_item(tmp_path, header, last, filtered):
    (tmp_path / "x.csv").write_text(f"{header}\n0,1,1999\n1,2,2001\n{last}\n")
    items = read_items(tmp_path / "x.csv", ItemSource(path="x", item="id"))
    assert items["filtered"].to_list() == [False, False, filtered]


@pytest.mark.parametrize(("time", "filtered"), [(1_600_000_100, False), (4_800_000_000, True)])
def test_a_total_is_told_from_an_event_by_its_time(tmp_path, time, filtered):
    rows = "a,7,1600000000\n" * 3
    events = read(tmp_path, f"user,item,timestamp\n{rows}Sum,7,{time}\n")[1]
    assert events["filtered"][-1] == filtered


def test_a_long_number_among_text_ids_is_flagged(tmp_path):
    ids = ["a-1", 1234567890123456789, "1234567890123456789", 7]
    with xlsxwriter.Workbook(tmp_path / "log.xlsx") as book:
        sheet = book.add_worksheet()
        for place, row in enumerate([("user", "item"), *(("u", one) for one in ids)], 2):
            sheet.write_row(place, 1, row)
    events = read(tmp_path, name="log.xlsx")[1]
    shown = events.select(pl.coalesce("fault", "item")).to_series().to_list()
    assert shown == ["a-1", "rounded_id", "1234567890123456789", "7"]
