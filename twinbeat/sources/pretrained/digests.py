"""Naming content by its hash, without reading the same file twice."""

import hashlib
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import polars as pl

from twinbeat.core.storage import replacing

MEMORY = pl.Schema({"name": pl.String, "stamp": pl.String, "digest": pl.String})


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_size(path: Path) -> int | None:
    """None for anything but a regular file."""
    with suppress(OSError, ValueError):
        status = path.stat()
        return status.st_size if stat.S_ISREG(status.st_mode) else None
    return None


def file_digests(folder: Path, names: Iterable[str], memory: Path) -> dict[str, str]:
    """Of the files that can be read. `memory` spares those whose size and times are unchanged."""
    rows = pl.read_parquet(memory, glob=False).rows() if memory.exists() else []
    before = {name: (stamp, digest) for name, stamp, digest in rows}
    now = {}
    for name in names:
        with suppress(OSError):
            status = (folder / name).stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            known = before.get(name)
            now[name] = known if known and known[0] == stamp else (stamp, _read(folder / name))
    if now != before:
        table = pl.DataFrame([(name, *entry) for name, entry in now.items()], MEMORY, orient="row")
        with replacing(memory) as scratch:
            table.write_parquet(scratch)
    return {name: digest for name, (_, digest) in now.items()}


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
