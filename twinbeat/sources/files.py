"""Which files a source's `path` means, and what format each is in."""

import glob
from pathlib import Path

from twinbeat.sources.settings import Format, Source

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
_VAGUE = {".txt", ".dat", ".data", ".log", ".json", ".db"}
"""In a folder these are as often notes as tables, so they count only if it has no others."""
_UNFINISHED = {".tmp", ".temp", ".part", ".partial", ".crdownload", ".lock", ".swp", ".bak", ".wal"}
_PAPERWORK = {"readme", "license", "licence", "notes", "changelog"}


def extension(file: Path) -> str:
    """In lower case, and from under a `.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def format_of(file: Path, source: Source) -> Format:
    return source.format or FORMATS.get(extension(file), "csv")


def find_files(root: Path, source: Source) -> list[Path]:
    """The source's files, sorted. A path that exists is a name, whatever characters it holds."""
    path = root / Path(source.path).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        return _tables_in(path)
    # Path.glob takes no absolute pattern. Like a shell's, these wildcards skip hidden names.
    pattern = str(Path(source.path).expanduser())
    matches = [root / match for match in glob.glob(pattern, root_dir=root, recursive=True)]  # noqa: PTH207
    return sorted({file for file in matches if file.is_file() and not _is_clutter(file)})


def _tables_in(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and file.is_file()
        and not _is_clutter(file)
    ]
    tables = [file for file in files if extension(file) in FORMATS.keys() - _VAGUE]
    vague = [file for file in files if extension(file) in _VAGUE]
    return sorted(tables or vague)


def _is_clutter(file: Path) -> bool:
    name = file.name.lower()
    return (
        name.startswith((".", "~$"))
        or name.endswith("~")
        or name in {"twinbeat.toml", "_success"}
        or Path(name).suffix in _UNFINISHED
        or Path(name).stem in _PAPERWORK
    )
