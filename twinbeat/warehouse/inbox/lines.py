"""A batch of posts, and its line in the inbox."""

import hashlib
import json
import re
import zlib
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

_SUM = b'{"sum":"%08x",'
_SUM_LENGTH = len(_SUM % 0)
_START = re.compile(rb'(?=\{"(?:sum|at)":)')
"""Quotes within JSON text are escaped, so this is found only where a line starts."""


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

    @property
    def identity(self) -> object:
        """Equal for an event and its retry."""
        return (self.event_id, self.user, self.item) if self.event_id else tuple(self)


def stored_event_id(event: Event) -> str:
    """Its id in a warehouse with no times, where one is made from its content if it has none."""
    return event.event_id or hashlib.sha256(repr(tuple(event)).encode()).hexdigest()[:32]


def _without_ninth_field(event: Any) -> Any:
    """Format 1 also said whether the event was consumed, which its type decides."""
    return event[: len(Event._fields)] if isinstance(event, list | tuple) else event


class Item(NamedTuple):
    item: str
    title: str | None = None
    created: float | None = None
    expires: float | None = None
    attributes: str = "{}"


class Batch(BaseModel, frozen=True, extra="forbid"):
    """One request. It is a single line, so it is stored whole or not at all."""

    at: float
    key: str | None = None
    """Until `key_expires`, another batch with this key is a retry."""
    key_expires: float | None = None
    events: list[Annotated[Event, BeforeValidator(_without_ninth_field)]] = []
    items: list[Item] = []
    withdrawn: list[str] = []
    """By DELETE or, beside `items`, those of them that `keep` filtered out."""
    filtered_events: int = Field(0, exclude=True)
    """How many rows of the request were left out of `events`. It is not stored."""

    def __len__(self) -> int:
        return len(self.events) + len(self.items or self.withdrawn)

    @property
    def filtered_items(self) -> int:
        withdrawn = set(self.withdrawn)
        return sum(item.item in withdrawn for item in self.items)

    def line(self) -> bytes:
        """It starts with a checksum, since damage can leave valid JSON."""
        body = self.model_dump_json(exclude_defaults=True).encode()
        return _SUM % zlib.crc32(body) + body[1:] + b"\n"


def batch_in(line: bytes) -> Batch | None:
    """None if the line is damaged. Lines from before there were checksums start with `at`."""
    try:
        if line.startswith(b'{"at":'):
            batch = Batch.model_validate_json(line)
            items = json.loads(line)["items"] if batch.items else []
            return batch if batch and all(len(row) == len(Item._fields) for row in items) else None
        body = b"{" + line[_SUM_LENGTH:]
        return Batch.model_validate_json(body) if line.startswith(_SUM % zlib.crc32(body)) else None
    except ValueError:
        return None


def split_joined(line: bytes) -> list[bytes]:
    """The lines that have run together, where a line end was lost."""
    return [piece for piece in _START.split(line) if piece.strip()]
