"""Which files a source's `path` means, and which files near them are not read."""

import glob
import mimetypes
import re
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from twinbeat.sources.compression import READ_ERRORS, is_compressed, is_zip, zip_members
from twinbeat.sources.file_names import FORMATS, is_clutter, live_name, uncompressed_name
from twinbeat.sources.preview import extension, has_columns, inner_name, is_empty, may_hold_rows
from twinbeat.sources.source_settings import EventSource, ItemSource, Source

_VAGUE = {".txt", ".dat", ".data", ".log", ".json", ".db"}
"""These are as often notes as tables, so beside other tables their first lines decide."""
_OTHER_DATA = re.compile(
    r"\.(?:avro|orc|feather|arrow|ipc|sqlite3?|xml|xlsb|pkl|pickle|npz|h5|tar|tgz|7z|rar"
    r"|lz4|lzo|lzma|snappy|deflate|br|z)$",
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"(?:^|[\W_])(?:meta|metadata|schema|manifest|datapackage|config|info|stats|summary)\.json$",
    re.IGNORECASE,
)

_OR_MOVE = "; if it is not data, move it or start its name with _."
_UNKNOWN_FORMAT = (
    "It is in a format that is not read. Unpack it, or save it as CSV, Parquet or JSON Lines"
    + _OR_MOVE
)
_UNKNOWN_EXTENSION = (
    "Its extension names no format. Rename it to end in .csv or .jsonl, or match it with a glob "
    "as `path`" + _OR_MOVE
)
_OTHER_COLUMNS = (
    "The source's columns were not found at its start. If it holds the source's rows, give it "
    "the extension of the other files, or match it with a glob as `path`" + _OR_MOVE
)
_UNTIMED_COPY = (
    "It is a rotated or compressed copy, and rows without a time would be counted twice. Set "
    "`time`; or give it a name of its own if its rows are new, and move it away if they are not."
)
_ONLY_COPY = (
    "It is a rotated copy, which may hold old rows, and the file that it was made from is gone. "
    "Rename it to end in its extension if it is current, and move it away if it is not."
)
_COMPRESSED_SINCE = (
    "It is compressed, so `path` does not match it, and its last rows may be unread. "
    "End `path` with *, or move the file away."
)


@dataclass
class _Found:
    read: list[Path]
    skipped: dict[Path, str] = field(default_factory=dict)
    unjudged: list[Path] = field(default_factory=list)
    """Not read. Only `skipped_files` spends the time to see whether they hold data."""


def find_files(root: Path, source: Source) -> list[Path]:
    """The source's files, sorted. A path that exists is a name, whatever characters it holds."""
    return sorted(set(_search(root, source).read))


def skipped_files(root: Path, source: Source) -> list[tuple[Path, str]]:
    """Files that may hold the source's rows and are not read, each with a reason and a remedy."""
    found = _search(root, source)
    judged = {file: reason for file in found.unjudged if (reason := _why_unread(file))}
    return sorted((found.skipped | judged).items())


def _search(root: Path, source: Source) -> _Found:
    pattern = str(Path(source.path).expanduser())
    path = root / pattern
    if path.is_dir():
        return _search_folder(path, source)
    if path.is_file():
        found, pattern = _Found([path]), glob.escape(pattern)
    else:
        found = _Found(_matches(root, pattern))
    if _is_log(source):
        _add_rotated(found, root, pattern)
    elif _is_replaced(source):
        matched = set(found.read)
        found.read = [file for file in matched if _live(file) == file or _live(file) not in matched]
    return found


def _matches(root: Path, pattern: str) -> list[Path]:
    # Path.glob takes no absolute pattern. Like a shell's, these wildcards skip hidden names.
    matches = (root / match for match in glob.glob(pattern, root_dir=root, recursive=True))  # noqa: PTH207
    return [file for file in matches if file.is_file() and not is_clutter(file)]


def _add_rotated(found: _Found, root: Path, pattern: str) -> None:
    """A log's last rows may be only in the copy that rotation has made of it."""
    name, matched = Path(pattern).name, set(found.read)
    for file in set(_matches(root, pattern + "[._-]*")) - matched:
        plain = uncompressed_name(file.name)
        if fnmatchcase(live_name(file.name), name):
            found.read.append(file)
        elif fnmatchcase(plain, name) and file.with_name(plain) not in matched:
            found.skipped[file] = _COMPRESSED_SINCE


def _search_folder(folder: Path, source: Source) -> _Found:
    files = [
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
        and file.is_file()
        and not is_clutter(file)
    ]
    found, vague = _Found([]), []
    for file in files:
        ending = extension(file)
        if ending in _VAGUE or (is_compressed(file) and not ending and not _is_media(file)):
            vague.append(file)
        else:
            (found.read if ending in FORMATS else found.unjudged).append(file)
    _add_vague(found, vague, source)
    if isinstance(source, EventSource | ItemSource) and not _is_log(source):
        _leave_out_copies(found, source)
    return found


def _add_vague(found: _Found, vague: list[Path], source: Source) -> None:
    roles = (getattr(source, role, None) for role in ("user", "item"))
    columns = [column for column in roles if isinstance(column, str)]
    # A schema names each column once, where rows name it again and again.
    others = [
        file
        for file in vague
        if not _DESCRIPTION.search(file.name) or has_columns(file, columns, times=2)
    ]
    if not found.read:
        found.read = others or vague
        return
    for file in others:
        # An export that failed and left no bytes must not pass for a deleted file.
        if has_columns(file, columns) or (extension(file) == ".json" and is_empty(file)):
            found.read.append(file)
        elif extension(file) == ".db" or may_hold_rows(file):
            found.skipped[file] = _OTHER_COLUMNS


def _leave_out_copies(found: _Found, source: Source) -> None:
    """Only times tell a row that was stored before from a new one."""
    present, found.read = set(found.read), []
    for file in present:
        live = _live(file)
        if live == file:
            plain = file.with_name(uncompressed_name(inner_name(file)))
            if plain == file or plain not in present:
                found.read.append(file)
            elif not _is_replaced(source):
                found.skipped[file] = _UNTIMED_COPY
        elif _is_replaced(source):
            if live not in present:
                found.skipped[file] = _ONLY_COPY
        elif live in present:
            found.skipped[file] = _UNTIMED_COPY
        else:
            found.read.append(file)


def _why_unread(file: Path) -> str | None:
    if _is_media(file):
        return None
    if is_compressed(file) or _OTHER_DATA.search(live_name(file.name)):
        return _UNKNOWN_FORMAT
    if mimetypes.guess_type(file.name)[0] is None and may_hold_rows(file, ",;|\t\x01"):
        return _UNKNOWN_EXTENSION
    is_renamed_table = any(suffix.lower() in FORMATS for suffix in file.suffixes)
    return _UNKNOWN_EXTENSION if is_renamed_table else None


def _is_media(file: Path) -> bool:
    """Such as a catalogue's pictures, or a zip archive of them."""
    names = [file.name]
    if is_zip(file):
        with suppress(*READ_ERRORS):
            names = [member.filename for member in zip_members(file)]
    types = (mimetypes.guess_type(name, strict=False)[0] or "" for name in names)
    return all(found.startswith(("image/", "audio/", "video/")) for found in types)


def _live(file: Path) -> Path:
    return file.with_name(live_name(file.name))


def _is_log(source: Source) -> bool:
    return isinstance(source, EventSource) and source.time is not None and not source.snapshot


def _is_replaced(source: Source) -> bool:
    return isinstance(source, ItemSource) or (isinstance(source, EventSource) and source.snapshot)
