"""Waiting to see whether a file is still being written."""

import os
import time
from contextlib import suppress
from pathlib import Path

from twinbeat.sources.preview import format_of
from twinbeat.sources.source_settings import Source

QUIET_SECONDS = 2.0
_PATIENCE_IF_SHRUNK = 5


def wait_until_quiet(file: Path, source: Source, only_whole: bool, last_size: int = 0) -> None:
    """Give a writer the time to show itself. The caller then looks whether the file changed.

    A log that ends with a whole line needs no wait, unless it is of use `only_whole`. Such a
    file gets longer if it is under its `last_size`, since rows would then be removed.
    """
    with suppress(OSError):
        if only_whole or not _ends_a_line(file, source):
            status = file.stat()
            shrunk = only_whole and status.st_size < last_size
            quiet = QUIET_SECONDS * (_PATIENCE_IF_SHRUNK if shrunk else 1)
            time.sleep(min(max(status.st_mtime + quiet - time.time(), 0), quiet))


def _ends_a_line(file: Path, source: Source) -> bool:
    if format_of(file, source) not in ("csv", "jsonl"):
        return False
    with file.open("rb") as stream:
        stream.seek(max(stream.seek(0, os.SEEK_END) - 1, 0))
        return stream.read(1) == b"\n"
