"""Files as people have them, through the guess and then the real read."""

import gzip
import json
from datetime import datetime

import duckdb
import polars as pl
import pytest
import xlsxwriter

from twinbeat.core.errors import SourceError
from twinbeat.sources import item_files as item_reader
from twinbeat.sources.event_files import read_events
from twinbeat.sources.guessing.guess import guess, read_pairs
from twinbeat.sources.item_files import read_items
from twinbeat.sources.source_settings import EventSource, ItemSource

TIMES = [datetime(2024, 3, 25, 10), datetime(2024, 3, 4, 11, 30), datetime(2024, 3, 5, 9)]
LOG = pl.DataFrame(
    {"userId": [196, 22, 7], "movieId": [1, 2, 3], "rating": [4.5, 3, 2.5], "timestamp": TIMES}
)
TITLES = ["Misérables, Les (1995)", "Größe zählt (1998)", "Toy Story (1995)"]
GENRES = ["Drama|Musical", "Comedy", "Animation|Children's|Comedy"]
CATALOGUE = pl.DataFrame({"movieId": [1, 2, 3], "title": TITLES, "genres": GENRES})
POSITIONS = {"user": "1", "item": "2", "value": "3", "time": "4"}
PAIRS = EventSource(path="x", user="user", item="item")


def epochs(frame, unit="s"):
    return frame.with_columns(pl.col(pl.Datetime).dt.epoch(unit))


def joined(frame, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in epochs(frame).rows())


def german(frame):
    text = frame.write_csv(separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M")
    return f"Übersicht;;\n;;\n{text}".replace("\n", "\r\n").encode("cp1252")


def floats(frame):
    return frame.cast({"movieId": pl.Float64}).write_csv().encode()


def workbook(frame, file):
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Export of March")
        frame.write_excel(book, sheet, position="A3")


def database(frame, file):
    with duckdb.connect(file) as connection:
        connection.from_arrow(frame.to_arrow()).create("rows")


FORMS = {
    "german.csv": german,
    "floats.csv": floats,
    "headerless.dat": lambda frame: joined(frame, "::").encode("latin-1"),
    "headerless.data": lambda frame: joined(frame, "\t").encode(),
    "headerless.csv": lambda frame: frame.write_csv(include_header=False).encode(),
    "unicode.txt": lambda frame: frame.write_csv(separator="\t").encode("utf-16"),
    "pipes.txt": lambda frame: epochs(frame, "ms").write_csv(separator="|").encode("utf-8-sig"),
    "spaces.txt": lambda frame: frame.write_csv(separator=" ").encode(),
    "german.csv.gz": lambda frame: gzip.compress(german(frame)),
    "array.json": lambda frame: frame.write_json().encode(),
    "indented.json": lambda frame: json.dumps(frame.to_dicts(), indent=2, default=str).encode(),
    "book.xlsx": workbook,
    "shop.duckdb": database,
}


def save(frame, file, form):
    if form in (workbook, database):
        form(frame, file)
    else:
        file.write_bytes(form(frame))
    return file


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_a_clean_file(tmp_path, name):
    log = save(LOG, tmp_path / f"log-{name}", FORMS[name])
    catalogue = save(CATALOGUE, tmp_path / f"items-{name}", FORMS[name])
    found = guess(tmp_path, log.name, catalogue.name, **POSITIONS if "headerless" in name else {})
    events, items = read_events(log, found.events, found.kind), read_items(catalogue, found.items)
    assert found.kind == "ratings"
    assert events.select("user", "item", "value", "time").rows() == [
        (str(user), str(item), *rest) for user, item, *rest in LOG.rows()
    ]
    assert items.select("item", "title").rows() == list(zip("123", TITLES, strict=True))
    assert ["Drama", "Musical"] in json.loads(items["attributes"][0]).values()


def pairs(tmp_path, content, source=PAIRS):
    (tmp_path / "x.csv").write_bytes(content)
    return read_events(tmp_path / "x.csv", source, "clicks").select("user", "item").rows()


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_be_far_down(tmp_path, encoding):
    text = "user,item\n" + f"u,{'i' * 997}\n" * 2_500 + "Zoë,“€”\n"
    assert pairs(tmp_path, text.encode(encoding))[-1] == ("Zoë", "“€”")


def test_later_files_may_be_saved_another_way(tmp_path):
    (tmp_path / "x.csv").write_bytes("user,item\nZoë,é\n".encode("cp1252"))
    found = guess(tmp_path, "x.csv")
    assert "Windows-1252" in found.notes[0]
    for text in ("user,item\nZoë,é\n", "Item;User\né;Zoë\n", '"user"\t"item"\nZoë\té\n'):
        for encoding in ("utf-8", "cp1252", "utf-16"):
            assert pairs(tmp_path, text.encode(encoding), found.events) == [("Zoë", "é")]


@pytest.mark.parametrize("rows", ["Zoë,a\n".encode() + b"Zo\xeb,b\n", "Борис,a\n".encode("cp1251")])
def test_text_is_refused_rather_than_garbled(tmp_path, rows):
    with pytest.raises(SourceError, match="`encoding`"):
        pairs(tmp_path, b"user,item\n" + rows)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-32"])
def test_a_hive_export_is_text(tmp_path, encoding):
    assert pairs(tmp_path, "user\x01item\nMüller\x01a\n".encode(encoding)) == [("Müller", "a")]


def test_the_encoding_setting_overrides(tmp_path):
    source = PAIRS.model_copy(update={"encoding": "cp1251"})
    assert pairs(tmp_path, "user,item\nБорис,a\n".encode("cp1251"), source) == [("Борис", "a")]


def test_only_a_column_of_whole_floats_loses_its_points(tmp_path):
    rows = pairs(tmp_path, b"user,item\n196.0,1.0\n,2.0\n7.0,2.1\n")
    assert rows == [("196", "1.0"), (None, "2.0"), ("7", "2.1")]
    (tmp_path / "x.csv").write_bytes("user;item\r\nZoë;196.0\r\n".encode("cp1252"))
    assert read_pairs(tmp_path / "x.csv").rows() == [("Zoë", "196")]


def test_a_json_array_that_is_cut_short(tmp_path):
    (tmp_path / "x.json").write_text('[{"user": 1, "item": 2},\n{"user": 1, "item": 3}')
    with pytest.raises(SourceError, match="whole JSON array"):
        read_events(tmp_path / "x.json", PAIRS, "clicks")


@pytest.mark.parametrize(
    ("last", "filtered"), [("Total,,5", True), ("total,Total Recall,5", False)]
)
def test_a_totals_row_is_no_item(tmp_path, last, filtered):
    (tmp_path / "x.csv").write_text(f"id,title,price\na,Lamp,2\nb,Desk,3\n{last}\n")
    source = ItemSource(path="x", item="id", title="title", columns={"price": "number"})
    assert read_items(tmp_path / "x.csv", source)["filtered"].to_list() == [False, False, filtered]


def test_the_limit_on_a_catalogue(tmp_path, monkeypatch):
    monkeypatch.setattr(item_reader, "MAX_ITEMS", 2)
    CATALOGUE.write_csv(tmp_path / "x.csv")
    with pytest.raises(SourceError, match="3 items, and the limit is 2"):
        read_items(tmp_path / "x.csv", ItemSource(path="x", item="movieId"))
