import csv
import gzip
import json
import random
from datetime import datetime

import duckdb
import polars as pl
import pytest
import xlsxwriter

from twinbeat.core.errors import SourceError
from twinbeat.sources.event_files import EVENTS, read_events
from twinbeat.sources.source_settings import EventSource

CLEAN = "user,item,time,value\n196,007,2024-03-25 10:00:00,4.5\n7,café,2024-03-04 11:30:00,1234\n"
ROWS = [
    ("196", "007", datetime(2024, 3, 25, 10), 4.5),
    ("7", "café", datetime(2024, 3, 4, 11, 30), 1234.0),
]
FRAME = pl.DataFrame(ROWS, ["user", "item", "time", "value"], orient="row")
COLUMNS = {name: name for name in FRAME.columns}
PAIRS = {"time": None, "value": None}


@pytest.fixture
def read(tmp_path):
    def read(content=None, name="events.csv", kind="ratings", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        events = read_events(tmp_path / name, EventSource(path=name, **COLUMNS | settings), kind)
        assert events.schema == EVENTS
        assert events["record"].to_list() == list(range(1, len(events) + 1))
        assert events["raw"].is_null().equals(events["fault"].is_null())
        return events

    return read


def assert_clean(events):
    assert events.select(*COLUMNS, "fault").rows() == [(*row, None) for row in ROWS]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (CLEAN, {"name": "it's [a] *.csv"}),
        (CLEAN.replace("\n", "\r\n").encode("utf-8-sig"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (b"\xfe\xff" + CLEAN.encode("utf-16-be"), {}),
        (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
        (gzip.compress(CLEAN.encode("utf-16")), {"name": "events.csv.gz"}),
        ("Export,of,March,2024\n\n" + CLEAN.replace("\n", "\n,,,\n\n"), {}),
        (CLEAN.replace("user,item", " USER , Item"), {}),
        (CLEAN.replace("\n", ",\n").replace("value,", "value"), {}),
        (CLEAN.replace(",", "::"), {"delimiter": "::"}),
        (CLEAN.replace(",", "\t"), {"name": "events.tsv"}),
        (CLEAN.replace(" ", "T").replace(",", "   "), {"delimiter": " "}),
        (
            CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
            {"delimiter": ";", "decimal": ","},
        ),
        (CLEAN.replace("1234", '"1,234"'), {"decimal": "."}),
        (FRAME[::, ::-1].write_csv(quote_style="always"), {}),
        (CLEAN.partition("\n")[2], {"header": False, "user": 1, "item": 2, "time": 3, "value": 4}),
        (FRAME.cast({"user": pl.Float64}).write_ndjson(), {"name": "events.jsonl"}),
    ],
)
def test_text_as_people_save_it(read, content, settings):
    assert_clean(read(content, **settings))


@pytest.mark.parametrize("user_type", [pl.Int64, pl.Float64, pl.Decimal(9, 2), pl.Categorical])
def test_typed_ids_are_the_same_ids(read, tmp_path, user_type):
    FRAME.cast({"user": user_type}).write_parquet(tmp_path / "[x].parquet")
    assert_clean(read(name="[x].parquet"))


def test_ids_that_floats_have_rounded_are_refused(read, tmp_path):
    FRAME.with_columns(user=2.0**60).write_parquet(tmp_path / "x.parquet")
    with pytest.raises(SourceError, match="lost digits"):
        read(name="x.parquet")


def test_typed_numbers_ignore_the_decimal_mark(read, tmp_path):
    frame = FRAME.with_columns(value=1.234)
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        frame.write_excel(book, "Log", position="B4")
    frame.write_ndjson(tmp_path / "x.jsonl")
    for name in ("x.xlsx", "x.jsonl"):
        assert read(name=name, decimal=",").select(*COLUMNS).equals(frame)


def test_a_table_of_a_database(read, tmp_path):
    FRAME.write_parquet(tmp_path / "x.parquet")
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.execute(f"""CREATE TABLE "a ""b"".c" AS FROM '{tmp_path}/x.parquet'""")
        database.execute("CREATE TABLE other (x INTEGER)")
    assert_clean(read(name="shop.duckdb", table='a "b".c'))
    with pytest.raises(SourceError, match="`table`"):
        read(name="shop.duckdb")


def test_each_bad_row_is_kept_with_its_fault(read):
    lines = {
        "NA,a,2024-01-01,1": "missing_id",
        "u,,2024-01-01,1": "missing_id",
        "u,NA,2024-01-01,1": None,
        "u,a,03/04/2024,1": "unreadable_time",
        "u,a,2999-01-01,1": "future_time",
        "u,a,2024-01-01,inf": "unreadable_value",
        "u,a,2024-01-01": "unreadable_value",
        "u,a,2024-01-01,-1": "value_out_of_range",
        "u,a,2024-01-01,11": "value_out_of_range",
        "u,a,2024-01-01,1,5": "malformed_row",
        'u,"a,2024-01-01,1': "malformed_row",
        'u,12" record,2024-01-01,1': None,
        'u,a,2024-01-01,"1,234"': "unreadable_value",
        "user,item,time,value": "malformed_row",
    }
    events = read("\n".join(["user,item,time,value", *lines]), kind="counts", max_value=10)
    assert events.select("raw", "fault").rows() == [(f and line, f) for line, f in lines.items()]


def test_broken_json_lines(read):
    good = json.dumps({"User": 1, "item": "a", "other": float("nan")})
    lines = [good, '{"User": }', "", "[1]", good + good, good, good[:-2]]
    events = read("\n".join(lines), "x.jsonl", **PAIRS)
    assert events["raw"].to_list() == [None, lines[1], "[1]", lines[4], None, lines[6]]


def test_a_session_without_a_user_is_a_visit(read):
    events = read("user,item,s\nNA,a,1\n,a,\n", session="s", constant_type="view", **PAIRS)
    assert events.select("user", "type", "value", "fault").rows() == [
        (None, "view", 1, None),
        (None, "view", 1, "missing_id"),
    ]


def test_the_filter_wins_but_hides_nothing_it_cannot_judge(read):
    keep = [{"column": "n", "above": 0}, {"column": "bill", "not_matching": "^C"}]
    text = "user,item,n,bill\nu,a,1,\n,a,-1,5\nu,a,1,C5\nu,a,,5\nu,a,two,5\nu,a,0,5,9\n"
    events = read(text, keep=keep, **PAIRS)
    assert events["filtered"].to_list() == [False, True, True, True, False, False]
    assert events["fault"].to_list() == [*[None] * 4, "unreadable_value", "malformed_row"]


@pytest.mark.parametrize("content", ["", "\n\n", "user,item,time,value", b"\xef\xbb\xbf"])
def test_no_rows(read, content):
    assert read(content).is_empty()


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (CLEAN.replace("item", "thing"), "x.csv", "no column 'item'"),
        (CLEAN.replace("value", "item"), "x.csv", "several columns"),
        (CLEAN.encode() + b"\x81", "x.csv", "`encoding`"),
        (CLEAN.encode("utf-16-le"), "x.csv", "`encoding`"),
        (gzip.compress(CLEAN.encode())[:-9], "x.csv.gz", "x.csv.gz"),
        (b"PAR1 cut short", "x.parquet", "x.parquet"),
        (b"PK cut short", "x.xlsx", "x.xlsx"),
        (b"no database", "x.duckdb", "x.duckdb"),
        (CLEAN + "x" * 1_000_001, "x.csv", "limit"),
        ("x," * 2_001, "x.csv", "limit"),
    ],
    ids=range(10),
)
def test_unreadable_files(read, content, name, message):
    with pytest.raises(SourceError, match=message):
        read(content, name)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", "|", " "])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_reads_what_the_csv_module_writes(read, tmp_path, delimiter, quoting):
    rng = random.Random(0)
    letters = 'ab",;| \n\\é' + "\t" * (delimiter != " ")
    cells = ["".join(rng.choices(letters, k=rng.randrange(6))) for _ in range(1000)]
    rows = [(f"u{user}u", f"{item}i") for user, item in zip(cells[::2], cells[1::2], strict=True)]
    with (tmp_path / "events.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("user", "item"), *rows])
    events = read(delimiter=delimiter, **PAIRS)
    assert events.select("user", "item", "fault").rows() == [(u, i.strip(), None) for u, i in rows]


def test_an_escaped_quote_does_not_close_a_field(read):
    events = read('user,item\nu,"a ""b"",\nc"\nu,"Heroes" live\n', **PAIRS)
    assert events.select("item", "fault").rows() == [('a "b",\nc', None), ('"Heroes" live', None)]
