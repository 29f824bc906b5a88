"""What a file's name says: its format, its compression, and whether it is a rotated copy."""

import re
from pathlib import PurePath

from twinbeat.sources.source_settings import Format

FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".psv": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
    ".xls": "xlsx",
    ".ods": "xlsx",
    ".duckdb": "duckdb",
    ".ddb": "duckdb",
    ".db": "duckdb",
}
_COMPRESSED = r"(?:\.(?:gz|gzip|bz2|xz|zst|zstd|zip))?"
_NAME = re.compile(
    # Without an extension before it, only a count or a date is a rotation: part-1 is none.
    r"(?P<live>.+\.[a-z]\w*?(?=[._-]\d)|.+?(?=\.\d|[_-]\d{4}-?\d\d-?\d\d))"
    rf"[._-]\d[\d._:-]*(?:T[\d._:-]+Z?)?{_COMPRESSED}",
    re.IGNORECASE,
)
_UNFINISHED = {".tmp", ".temp", ".part", ".partial", ".crdownload", ".lock", ".swp", ".bak", ".wal"}
_CHECKSUMS = {".crc", ".md5", ".sha1", ".sha256", ".sha512", ".sig", ".asc"}
_PAPERWORK = {"readme", "license", "licence", "notes", "changelog"}


def live_name(name: str) -> str:
    """`clicks.csv` for `clicks.csv.2.gz` or `clicks.csv-20261201`; any other name as it is."""
    rotated = _NAME.fullmatch(name)
    return rotated["live"] if rotated else name


def uncompressed_name(name: str) -> str:
    return re.sub(f"{_COMPRESSED}$", "", name, flags=re.IGNORECASE)


def extension_in(name: str) -> str:
    """In lower case, and from under any rotation and compression."""
    return PurePath(uncompressed_name(live_name(name))).suffix.lower()


def is_clutter(file: PurePath) -> bool:
    name = file.name.lower()
    return (
        name.startswith((".", "~$"))
        or name.endswith("~")
        or name in {"twinbeat.toml", "_success", "thumbs.db"}
        or PurePath(name).suffix in _UNFINISHED | _CHECKSUMS
        or PurePath(name).stem in _PAPERWORK
    )
