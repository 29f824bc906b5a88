"""What a file holds, as far as its name and its first lines show."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath

from twinbeat.core.errors import SourceError
from twinbeat.sources.compression import READ_ERRORS, decompressed, is_zip, zip_members
from twinbeat.sources.delimited import DELIMITERS
from twinbeat.sources.file_names import FORMATS, extension_in
from twinbeat.sources.source_settings import Format, Source
from twinbeat.sources.table import TOP_ROWS, fold

_BYTES = 16_384
_LOG_LEVEL = re.compile(r"[ \[](?:DEBUG|INFO|WARN|WARNING|ERROR)[ \]:]")
_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')


def inner_name(file: Path) -> str:
    """The file's name or, for a zip archive of one file, that file's."""
    if is_zip(file):
        with suppress(*READ_ERRORS):
            if len(members := zip_members(file)) == 1:
                return PurePath(members[0].filename).name
    return file.name


def extension(file: Path) -> str:
    return extension_in(inner_name(file))


def format_of(file: Path, source: Source) -> Format:
    if named := source.format or FORMATS.get(extension(file)):
        return named
    return "jsonl" if _JSON.match(_start(file) or "") else "csv"


def has_columns(file: Path, columns: Collection[str], times: int = 1) -> bool:
    """Whether a header near the top names them all, or JSON has each as a key so many `times`."""
    if not columns:
        return False
    text = _start(file) or ""
    if _JSON.match(text):
        keys = Counter(map(fold, re.findall(r'"([^"]+)"\s*:', text)))
        leaves = ((column, column.rpartition(".")[2]) for column in columns)
        return all(max(keys[fold(name)] for name in names) >= times for names in leaves)
    wanted = set(map(fold, columns))
    return any(
        wanted <= set(map(fold, line.split(delimiter)))
        for line in text.splitlines()[:TOP_ROWS]
        for delimiter in DELIMITERS
        if delimiter != " "  # A sentence may hold the names too.
    )


def is_empty(file: Path) -> bool:
    return _start(file) == ""


def may_hold_rows(file: Path, delimiters: Collection[str] = DELIMITERS) -> bool:
    """False for what is surely something else, such as prose, a job's log or its settings."""
    text = _start(file)
    if text is None:
        return True
    lines = [line for line in text.splitlines()[:TOP_ROWS] if line.strip()]
    if _JSON.match(text):
        is_long = len(text) > _BYTES / 2  # Its rows may come further down.
        return is_long or text.lstrip()[0] == "[" or sum(line[0] == "{" for line in lines) > 1
    if sum(bool(_LOG_LEVEL.search(line)) for line in lines) > len(lines) / 2:
        return False
    widths = Counter((mark, line.count(mark)) for line in lines for mark in delimiters)
    return any(width and count >= max(2, 0.8 * len(lines)) for (_, width), count in widths.items())


def _start(file: Path) -> str | None:
    """None if the file cannot be opened."""
    with suppress(SourceError, *READ_ERRORS):
        status = file.stat()
        return _read_start(file, status.st_size, status.st_ctime_ns)
    return None


@lru_cache(maxsize=2_048)
def _read_start(file: Path, size: int, changed: int) -> str:
    """A folder is searched again for each file that is taken in, so this is kept until a write."""
    with decompressed(file) as stream:
        return stream.read(_BYTES).decode("utf-8-sig", "ignore").replace("\0", "")
