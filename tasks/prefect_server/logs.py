"""Bounding the log files of the server and the runner."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

MOST_BYTES = 5_000_000


def rotate(log: Path) -> None:
    """Copied and emptied rather than renamed, because a child may be appending to it."""
    with suppress(OSError):  # A missing log or a full disk is no reason to stop the schedules.
        if log.stat().st_size > MOST_BYTES:
            shutil.copyfile(log, log.with_suffix(".old.log"))
            os.truncate(log, 0)
