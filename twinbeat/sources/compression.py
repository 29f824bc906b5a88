"""A file's bytes, decompressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from io import BufferedReader
from pathlib import Path, PurePath
from typing import IO, Any, cast
from zipfile import BadZipFile, ZipFile, ZipInfo

from twinbeat.core.errors import SourceError
from twinbeat.sources.file_names import is_clutter, live_name

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile)
"""What the decompressors raise for a file that is damaged or cut short."""

_GZIP_MAGIC = b"\x1f\x8b"


def decompressed(file: Path) -> IO[bytes]:
    """A gzip file may have any name. The others go by their extension."""
    with file.open("rb") as stream:
        is_gzip = stream.read(2) == _GZIP_MAGIC
    opener = gzip.open if is_gzip else _OPENERS.get(_suffix(file))
    return cast(IO[bytes], opener(file)) if opener else file.open("rb")


def is_compressed(file: Path) -> bool:
    return _suffix(file) in _OPENERS or _suffix(file) in (".gz", ".gzip")


def is_zip(file: Path) -> bool:
    return _suffix(file) == ".zip"


def zip_members(file: Path) -> list[ZipInfo]:
    with ZipFile(file) as archive:
        members = archive.infolist()
    return [one for one in members if not (one.is_dir() or is_clutter(PurePath(one.filename)))]


def _suffix(file: Path) -> str:
    """The last one, or for `clicks.csv.zip.1` the last but one."""
    last = file.suffix.lower()
    return last if last in _OPENERS else PurePath(live_name(file.name)).suffix.lower()


def _open_zip(file: Path) -> IO[bytes]:
    members = zip_members(file)
    if len(members) != 1:
        raise SourceError(f"it holds {len(members):,} files, not one; unpack it into a folder")
    with ZipFile(file) as archive:
        try:
            return archive.open(members[0])
        except RuntimeError:
            raise SourceError("it is encrypted, or zipped in an unusual way; unpack it") from None


def _open_zstd(file: Path) -> IO[bytes]:
    import pyarrow

    return BufferedReader(pyarrow.input_stream(file, compression="zstd"))


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
    ".zip": _open_zip,
}
