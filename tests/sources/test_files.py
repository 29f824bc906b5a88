import bz2
import gzip
import io
import lzma
import zipfile

import pyarrow
import pytest

from tests.warehouse.shop import LOG, Shop
from twinbeat.core.errors import SourceError
from twinbeat.sources.event_files import read_events
from twinbeat.sources.files import find_files, skipped_files
from twinbeat.sources.guessing.guess import guess
from twinbeat.sources.source_settings import EventSource, ItemSource, Source

TABLES = ["logs/2024/b.CSV.gz", "logs/[a].csv", "logs/a.csv"]
CLUTTER = [
    *("logs/.a.csv", "logs/~$a.xlsx", "logs/a.csv.part", "logs/README.txt", "logs/_SUCCESS"),
    *("logs/_temporary/a.txt", ".twinbeat/warehouse.duckdb", ".twinbeat/a.csv", "twinbeat.toml"),
]


@pytest.mark.parametrize(
    ("path", "found"),
    [
        (".", TABLES),
        ("logs", TABLES),
        ("logs/*", TABLES[1:]),
        ("**/*.csv", TABLES[1:]),
        ("logs/[a].csv", ["logs/[a].csv"]),
        ("absent", []),
    ],
)
def test_finds_tables_and_no_clutter(tmp_path, path, found):
    root = tmp_path / "work [1]"
    for name in TABLES + CLUTTER:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    assert find_files(root, Source(name="x", path=path)) == [root / name for name in found]


ROWS = b"user,item,time\nann,lamp,2024-03-25\nbob,desk,2024-03-26\n"
JSON_ROWS = b"".join(
    b'{"user": "%s", "item": "%s", "time": "2024-03-25"}\n' % pair
    for pair in [(b"ann", b"lamp"), (b"bob", b"desk")]
)
PAIRS = [("ann", "lamp"), ("bob", "desk")]


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def zstd(content):
    return pyarrow.compress(content, "zstd", asbytes=True)


def log(path, **settings):
    return EventSource(path=path, **{"user": "user", "item": "item", "time": "time"} | settings)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def outcome(root, source):
    """The names that are read, and those that are reported."""
    skipped = skipped_files(root, source)
    return [file.name for file in find_files(root, source)], [file.name for file, _ in skipped]


FORMS = {
    "a.csv.bz2": bz2.compress(ROWS),
    "a.csv.xz": lzma.compress(ROWS),
    "a.CSV.ZST": zstd(ROWS[:20]) + zstd(ROWS[20:]),
    "a.jsonl.zst": zstd(JSON_ROWS),
    "a.csv.zip": zipped({"a.csv": ROWS}),
    "a.zip": zipped({"x/a.jsonl": JSON_ROWS, "README.md": b"Hello", "__MACOSX/x/._a.jsonl": b"0"}),
    "a.gz": gzip.compress(ROWS),
    "a.csv.1": ROWS,
    "a.csv.2.gz": gzip.compress(ROWS),
    "a.csv.bz2.3": bz2.compress(ROWS),
    "a.tsv-20261201": ROWS.replace(b",", b"\t"),
    "a.jsonl.2026-12-01_13.zst": zstd(JSON_ROWS),
    "a.json": JSON_ROWS,
    "access.log.1": ROWS,
    "access.log": JSON_ROWS,
}


@pytest.mark.parametrize("name", FORMS)
def test_compressed_and_rotated_logs_are_read(tmp_path, name):
    write(tmp_path, {f"logs/{name}": FORMS[name]})
    source = guess(tmp_path, "logs").events
    [file] = find_files(tmp_path, source)
    assert read_events(file, source, "clicks").select("user", "item").rows() == PAIRS
    write(tmp_path, {"logs/z.csv": ROWS, "logs/z.jsonl": JSON_ROWS})
    assert outcome(tmp_path, source) == ([name, "z.csv", "z.jsonl"], [])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        *((name, FORMS[name][:-6], name) for name in list(FORMS)[:5]),
        ("a.zip", zipped({"a.csv": ROWS, "b.csv": ROWS}), "2 files, not one; unpack"),
        ("a.parquet.bz2", bz2.compress(b"PAR1"), "decompress it"),
        ("a.csv.zst", zstd(b"u,i\n" * 2_500_000) * 500, "1,000 times its size"),
    ],
    ids=range(8),
)
def test_unreadable_archives_are_refused(tmp_path, name, content, message):
    write(tmp_path, {name: content})
    with pytest.raises(SourceError, match=message):
        read_events(tmp_path / name, log(name), "clicks")


def test_the_limit_on_text_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr("twinbeat.sources.text.MAX_TEXT_BYTES", 1_000)
    write(tmp_path, {"a.csv.xz": lzma.compress(ROWS * 100)})
    with pytest.raises(SourceError, match="over 1,000 bytes"):
        read_events(tmp_path / "a.csv.xz", log("."), "clicks")


ROTATED = ["a.csv", "a.csv-20261201", "a.csv.1", "a.csv.2.gz"]


@pytest.mark.parametrize("path", ["a.csv", "*.csv", "**/?.csv"])
def test_only_a_timed_log_has_its_rotated_copies(tmp_path, path):
    write(tmp_path, dict.fromkeys([*ROTATED, "a.csv.tmp", "a.csv.md5", "b.tsv.1"], ROWS))
    assert outcome(tmp_path, log(path)) == (ROTATED, [])
    for other in (log(path, time=None), log(path, snapshot=True), ItemSource(path=path, item=1)):
        assert outcome(tmp_path, other) == (["a.csv"], [])
    (tmp_path / "a.csv").unlink()
    assert outcome(tmp_path, log(path)) == (ROTATED[1:], [])


@pytest.mark.parametrize("path", [".", "*"])
def test_an_older_copy_brings_no_rows_back(tmp_path, path):
    write(tmp_path, dict.fromkeys(ROTATED, ROWS))
    for source in (log(path, snapshot=True), ItemSource(path=path, item="item")):
        assert outcome(tmp_path, source) == (["a.csv"], [])


def test_copies_that_could_double_or_restore_rows_are_not_read(tmp_path):
    copies = {"a.zip": zipped({"a.csv": ROWS}), "a.csv.bz2": bz2.compress(ROWS)}
    write(tmp_path, dict.fromkeys(["a.csv", "a.csv.1", "b.csv.1"], ROWS) | copies)
    assert outcome(tmp_path, log(".", time=None)) == (
        ["a.csv", "b.csv.1"],
        ["a.csv.1", "a.csv.bz2", "a.zip"],
    )
    assert outcome(tmp_path, ItemSource(path=".", item="item")) == (["a.csv"], ["b.csv.1"])


def test_rotation_loses_and_doubles_no_row(tmp_path):
    shop = Shop(tmp_path, LOG | {"path": "log/a.csv"})
    rows = [("u", f"i{n}", n) for n in range(4)]
    live = shop.log("a", rows[0])
    shop.ingest()
    shop.log("a", *rows[:2]).rename(first := live.with_name("a.csv.1"))
    shop.log("a", rows[2])
    shop.ingest()
    live.with_name("a.csv.2.bz2").write_bytes(bz2.compress(first.read_bytes()))
    shop.log("a", *rows[2:]).replace(first)
    shop.log("a")
    shop.ingest()
    assert shop.events() == rows


def test_an_empty_export_is_not_taken_for_a_deleted_file(tmp_path):
    write(tmp_path, {"a.csv": ROWS, "b.json": b"", "job.log": b""})
    assert outcome(tmp_path, ItemSource(path=".", item="item")) == (["a.csv", "b.json"], [])


def test_a_log_that_was_compressed_out_of_its_glob_is_reported(tmp_path):
    write(tmp_path, dict.fromkeys(["a.csv.gz", "b.csv", "b.csv.gz"], ROWS))
    assert outcome(tmp_path, log("*.csv")) == (["b.csv"], ["a.csv.gz"])
    assert outcome(tmp_path, log("*.csv*")) == (["a.csv.gz", "b.csv", "b.csv.gz"], [])


NOT_DATA = {
    "metadata.json": b'{\n  "rows": 2,\n  "columns": ["user", "item", "time"]\n}\n',
    "schema.json": b'{"user": "string", "item": "string", "time": "date"}',
    "a.schema.json": b'[{"name": "user", "type": "STRING"}, {"name": "item", "type": "STRING"}]',
    "README.txt": ROWS,
    "a.csv.sha256": b"0f0f  a.csv\n",
    "pictures/lamp.jpg": b"\xff\xd8,\n,\n",
    "pictures.zip": zipped({"lamp.png": b"", "desk.webp": b""}),
    "export.py": b"import a, b\nimport c, d\n",
}


@pytest.mark.parametrize("name", ["a.csv", "a.json"])
def test_what_is_not_data_is_neither_read_nor_reported(tmp_path, name):
    write(tmp_path, NOT_DATA | {name: ROWS if name == "a.csv" else JSON_ROWS})
    assert outcome(tmp_path, guess(tmp_path, ".").events) == ([name], [])


def test_what_may_be_data_is_reported_with_a_remedy(tmp_path):
    notes = {"job.json": b'{"done": true}', "job.log": b"Started\nWrote each user and item\n"}
    notes["run.log"] = b"10:00:00,123 INFO Started\n10:00:01,456 INFO Finished\n"
    unread = {
        "b.avro": b"Obj\x01",
        "b.csv.7z": b"7z",
        "b.csv.old": ROWS,
        "b.tar.gz": gzip.compress(b"x"),
        "b.zip": zipped({"a.csv": ROWS, "b.csv": ROWS}),
        "c.json": JSON_ROWS.replace(b"user", b"who"),
        "c.log": ROWS.partition(b"\n")[2],
        "part-00000": ROWS,
    }
    write(tmp_path, {"a.csv": ROWS} | notes | unread)
    assert outcome(tmp_path, log(".")) == (["a.csv"], list(unread))
    assert all("move it" in reason for _, reason in skipped_files(tmp_path, log(".")))
    assert outcome(tmp_path, log("a.csv")) == (["a.csv"], [])
