"""One process's view of the inbox, which any number of processes append to."""

import math
from dataclasses import dataclass, field

from twinbeat.warehouse.inbox.forgotten import Forgotten
from twinbeat.warehouse.inbox.segments import Batch, Segments


@dataclass
class _Segment:
    """What has been read of one file."""

    end: int = 0
    batches: list[Batch] = field(default_factory=list)
    identities: set[object] = field(default_factory=set)
    items: set[str] = field(default_factory=set)
    keys: dict[str, float] = field(default_factory=dict)

    def extend(self, batches: list[Batch], end: int) -> None:
        self.end = end
        self.batches += batches
        self.identities.update(event.identity for batch in batches for event in batch.events)
        self.items.update(event.item for batch in batches for event in batch.events)
        self.items.update(item.item for batch in batches for item in batch.items)
        self.keys |= {batch.key: batch.key_expires or math.inf for batch in batches if batch.key}


class Tail:
    """For one thread at a time."""

    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        self.forgotten = Forgotten()
        self._read: dict[int, _Segment] = {}

    def batches_after(self, place: tuple[int, int]) -> tuple[list[Batch], tuple[int, int]]:
        """A place is a segment and a count of its batches. Returns the next place too."""
        batches: list[Batch] = []
        first, skipped = place
        for number, segment in self._read.items():
            if number >= first:
                batches += segment.batches[skipped if number == first else 0 :]
                place = number, len(segment.batches)
        return batches, place

    def mentions(self, item: str) -> bool:
        return any(item in segment.items for segment in self._read.values())

    def catch_up(self) -> None:
        if self.segments.folder.is_dir():
            with self.segments.locked():
                self._catch_up()

    def append(self, batch: Batch) -> int:
        """Store what is new in the batch, durably. Returns how many rows that is."""
        with self.segments.locked():
            numbers = self.segments.numbers()
            # Appending to a segment that has lost bytes would hide the loss.
            if not numbers or self.segments.has_shrunk(numbers[-1]):
                self.segments.begin()
            last = self._catch_up()[-1]
            new = self._without_repeats(self.forgotten.removed_from(batch))
            self.segments.append(last, self._read[last].end, new)
            self._catch_up()
        return len(new)

    def let_go(self, through: int) -> None:
        """Free the memory of deleted segments, as far as the caller has no more use for them."""
        kept = set(self.segments.numbers())
        self._read = {n: read for n, read in self._read.items() if n > through or n in kept}

    def _catch_up(self) -> list[int]:
        forgotten = Forgotten.read(self.segments)
        if forgotten.purge != self.forgotten.purge:
            self.forgotten, self._read = forgotten, {}
        sizes = self.segments.sizes()
        for number, size in sizes.items():
            if number not in self._read:
                self._read[number] = _Segment()
            if size > (segment := self._read[number]).end:
                segment.extend(*self.segments.read(number, segment.end))
        return list(sizes)

    def _without_repeats(self, batch: Batch) -> Batch:
        read = self._read.values()
        if batch.key and any(batch.at < segment.keys.get(batch.key, 0) for segment in read):
            return Batch(at=batch.at)
        events = [
            event
            for event in batch.events
            if not any(event.identity in segment.identities for segment in read)
        ]
        return batch.model_copy(update={"events": events})
