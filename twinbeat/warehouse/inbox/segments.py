"""The inbox on disk: numbered files of JSON Lines, one batch to a line.

Batches are appended to the last segment. The others are sealed, so one number tells how much of
the inbox a warehouse or a release contains. Beside each segment is the size up to which it was
answered, which tells a line that lost its end from one that a crash left unfinished.
"""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from twinbeat.core.storage import flush, opened, replacing
from twinbeat.warehouse.inbox.lines import (
    Batch,
    Event,
    Item,
    batch_in,
    split_joined,
    stored_event_id,
)

__all__ = ["Batch", "Event", "Item", "Segments", "stored_event_id", "write_lines"]

logger = logging.getLogger(__name__)

_SHORTEST_LINE = 30
"""If fewer bytes are missing and every line is whole, only line ends were lost."""


class Contents(NamedTuple):
    batches: list[Batch]
    damaged: list[bytes]
    """What is left of the lines that were answered and cannot be read."""
    end: int


@dataclass(frozen=True)
class Segments:
    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waiters are woken at once, whereas those for a workspace lock poll."""
        if not self.folder.is_dir():
            self.folder.mkdir(parents=True, exist_ok=True)
            flush(self.folder.parent)
        with opened(self.folder) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield

    def numbers(self) -> list[int]:
        return sorted(int(path.stem) for path in self.folder.glob("*.jsonl") if path.stem.isdigit())

    def path(self, number: int) -> Path:
        return self.folder / f"{number}.jsonl"

    def damage_file(self, number: int) -> Path:
        """It keeps the segment's damaged lines until the operator deletes it."""
        return self.folder / f"{number}.damaged"

    def damage_files(self) -> list[Path]:
        return sorted(self.folder.glob("*.damaged"))

    def sizes(self) -> dict[int, int]:
        """The caller holds the lock."""
        return {number: self.path(number).stat().st_size for number in self.numbers()}

    def read(self, number: int, start: int = 0) -> tuple[list[Batch], int]:
        """The batches from byte `start` on, and where they end."""
        contents = self.scan(number, start)
        if contents.damaged:
            logger.warning("%s is damaged. Ingest quarantines what it lacks.", self.path(number))
        return contents.batches, contents.end

    def scan(self, number: int, start: int = 0) -> Contents:
        """An unfinished last line is passed over, unless it was answered."""
        with self.path(number).open("rb") as stream:
            stream.seek(start)
            *lines, torn = stream.read().split(b"\n")
            size = stream.tell()
        answered = self._answered(number)
        if size - len(torn) < answered:
            lines, torn = [*lines, torn], b""
        batches, damaged = [], []
        for line in lines:
            if batch := batch_in(line):
                batches.append(batch)
                continue
            for piece in split_joined(line):
                if batch := batch_in(piece):
                    batches.append(batch)
                else:
                    damaged.append(piece)
        missing = answered - size
        if missing >= _SHORTEST_LINE and not (damaged or start):
            damaged.append(b"(%d bytes of posts are missing)" % missing)
        return Contents(batches, damaged, size - len(torn))

    def append(self, number: int, end: int, batch: Batch) -> None:
        """Write over whatever is torn after `end`. The caller holds the lock."""
        line = batch.line() if len(batch) else b""
        with self.path(number).open("ab") as stream:
            stream.truncate(end)
            stream.write(line)
            stream.flush()
            # Even for a retry: the first try may have died between its write and its sync.
            os.fsync(stream.fileno())
        self._set_answered(number, end + len(line))

    def has_shrunk(self, number: int) -> bool:
        return self.path(number).stat().st_size < self._answered(number)

    def begin(self) -> None:
        """The caller holds the lock. Numbers follow the clock, so a deleted inbox repeats none."""
        number = max(time.time_ns() // 1000, max(self.numbers(), default=0) + 1)
        self.path(number).touch()
        flush(self.folder)

    def rewrite(self, number: int, batches: list[Batch], damaged: list[bytes]) -> None:
        lines = [batch.line() for batch in batches if len(batch)]
        content = b"".join([*lines, *(line + b"\n" for line in damaged)])
        with replacing(self.path(number)) as scratch:
            scratch.write_bytes(content)
            self._size_file(number).unlink(missing_ok=True)
        self._set_answered(number, len(content))

    def seal(self) -> list[int]:
        """Close the open segment if it holds anything. Returns all that are sealed."""
        if not self.numbers():
            return []
        with self.locked():
            last = self.numbers()[-1]
            if self.path(last).stat().st_size or self.has_shrunk(last):
                flush(self.path(last))
                self.begin()
            return self.numbers()[:-1]

    def delete_through(self, last: int) -> None:
        if doomed := [number for number in self.numbers()[:-1] if number <= last]:
            with self.locked():
                for number in doomed:
                    self._size_file(number).unlink(missing_ok=True)
                    self.path(number).unlink(missing_ok=True)

    def _size_file(self, number: int) -> Path:
        return self.folder / f"{number}.size"

    def _answered(self, number: int) -> int:
        """At least so many bytes of the segment were answered."""
        try:
            return int(self._size_file(number).read_bytes())
        except (FileNotFoundError, ValueError):
            return 0

    def _set_answered(self, number: int, size: int) -> None:
        """Not synced, and no reason to fail a post: a size that lags only claims less."""
        with suppress(OSError):
            descriptor = os.open(self._size_file(number), os.O_WRONLY | os.O_CREAT, 0o666)
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(b"%020d" % size)


def write_lines(file: Path, lines: list[bytes]) -> None:
    with replacing(file) as scratch:
        scratch.write_bytes(b"".join(line + b"\n" for line in lines))
