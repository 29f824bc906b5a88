"""The inbox on disk: numbered files of JSON Lines, one batch to a line.

Batches are appended to the last segment. The others are sealed, so one number tells how much of
the inbox a warehouse or a release contains.
"""

import fcntl
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, ValidationError

from twinbeat.storage import flush, opened, replacing

logger = logging.getLogger(__name__)


class Event(NamedTuple):
    user: str | None
    item: str
    session: str | None
    type: str | None
    event_id: str | None
    time: int
    """Microseconds since 1970."""
    value: float
    occurrence: int
    consumed: bool

    @property
    def identity(self) -> object:
        return self.event_id or self[:-1]


class Item(NamedTuple):
    item: str
    title: str | None = None
    created: float | None = None
    expires: float | None = None
    attributes: str = "{}"


class Batch(BaseModel, frozen=True):
    """One request. It is a single line, so it is stored whole or not at all."""

    at: float
    key: str | None = None
    """Until `key_expires`, another batch with this key is a retry."""
    key_expires: float | None = None
    events: list[Event] = []
    items: list[Item] = []
    withdrawn: list[str] = []

    def __len__(self) -> int:
        return len(self.events) + len(self.items) + len(self.withdrawn)

    def line(self) -> bytes:
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"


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

    def sizes(self) -> dict[int, int]:
        """The caller holds the lock."""
        return {number: self.path(number).stat().st_size for number in self.numbers()}

    def read(self, number: int, start: int = 0) -> tuple[list[Batch], int]:
        """The batches from byte `start` on, and where they end. A torn line was never answered."""
        with self.path(number).open("rb") as stream:
            stream.seek(start)
            *lines, torn = stream.read().split(b"\n")
            end = stream.tell() - len(torn)
        batches = []
        for line in lines:
            try:
                batches.append(Batch.model_validate_json(line))
            except ValidationError:
                logger.warning("Passing over a damaged line of %s", self.path(number))
        return batches, end

    def append(self, number: int, end: int, batch: Batch) -> None:
        """Write over whatever is torn after `end`. The caller holds the lock."""
        with self.path(number).open("ab") as stream:
            stream.truncate(end)
            stream.write(batch.line() if len(batch) else b"")
            stream.flush()
            # Even for a retry: the first try may have died between its write and its sync.
            os.fsync(stream.fileno())

    def begin(self) -> None:
        """The caller holds the lock. Numbers follow the clock, so a deleted inbox repeats none."""
        number = max(time.time_ns() // 1000, max(self.numbers(), default=0) + 1)
        self.path(number).touch()
        flush(self.folder)

    def rewrite(self, number: int, batches: list[Batch]) -> None:
        with replacing(self.path(number)) as scratch:
            scratch.write_bytes(b"".join(batch.line() for batch in batches if len(batch)))

    def seal(self) -> list[int]:
        """Close the open segment if it holds anything. Returns all that are sealed."""
        if not self.numbers():
            return []
        with self.locked():
            if self.path(self.numbers()[-1]).stat().st_size:
                flush(self.path(self.numbers()[-1]))
                self.begin()
            return self.numbers()[:-1]

    def delete_through(self, last: int) -> None:
        if doomed := [number for number in self.numbers()[:-1] if number <= last]:
            with self.locked():
                for number in doomed:
                    self.path(number).unlink(missing_ok=True)
