"""Keeping forgotten users out of the inbox, with tombstones that are read without a database."""

import os
from contextlib import suppress

import polars as pl
from pydantic import BaseModel

from twinbeat.core.storage import PARTIAL, read_json, write_json
from twinbeat.warehouse.inbox.segments import Batch, Segments, write_lines
from twinbeat.warehouse.tombstones import Tombstones

FILE = "forgotten.json"
ERASED = b"(erased, as it may have named a forgotten user)"


class Forgotten(BaseModel, frozen=True):
    purge: str = ""
    """Changes whenever the segments are rewritten or found damaged: readers then start again."""
    stones: Tombstones | None = None

    @staticmethod
    def read(segments: Segments) -> "Forgotten":
        file = segments.folder / FILE
        return Forgotten.model_validate(read_json(file)) if file.exists() else Forgotten()

    def removed_from(self, batch: Batch) -> Batch:
        if not (self.stones and batch.events):
            return batch
        theirs = self.stones.cover(
            pl.Series([event.user for event in batch.events], dtype=pl.String)
        )
        kept = [event for event, gone in zip(batch.events, theirs, strict=True) if not gone]
        return batch.model_copy(update={"events": kept})


def restart_readers(segments: Segments, stones: Tombstones | None) -> Forgotten:
    """Make every server read the segments anew. The caller holds the lock."""
    forgotten = Forgotten(purge=os.urandom(8).hex(), stones=stones)
    write_json(segments.folder / FILE, forgotten.model_dump(mode="json"))
    return forgotten


def purge_inbox(segments: Segments, stones: Tombstones) -> None:
    """Delete their events, and the text of damaged lines that name them. Torn lines go too."""
    with segments.locked():
        for leftover in segments.folder.glob(f".*{PARTIAL}"):
            leftover.unlink()
        forgotten = restart_readers(segments, stones)
        for number in segments.numbers():
            batches, damaged, _ = segments.scan(number)
            kept = [forgotten.removed_from(batch) for batch in batches]
            segments.rewrite(number, kept, erase_mentions(damaged, stones))
        for file in segments.damage_files():
            with suppress(FileNotFoundError):  # The operator may delete it at any time.
                write_lines(file, erase_mentions(file.read_bytes().split(b"\n")[:-1], stones))


def erase_mentions(lines: list[bytes], stones: Tombstones) -> list[bytes]:
    """A damaged line cannot be split into events, so all of its text goes."""
    return [ERASED if _mentions(line.decode(errors="replace"), stones) else line for line in lines]


def _mentions(text: str, stones: Tombstones) -> bool:
    """Damage may have taken the quote on one side of an id, and joined it to other text."""
    quotes = [at for at, letter in enumerate(text) if letter == '"']
    beside = (
        part
        for at in quotes
        for length in stones.lengths
        for part in (text[at + 1 : at + 1 + length], text[max(at - length, 0) : at])
    )
    return stones.are_in(text) or any(stones.digest(part) in stones.spellings for part in beside)
