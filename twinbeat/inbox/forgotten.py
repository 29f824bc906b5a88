"""Keeping forgotten users out of the inbox, with tombstones that are read without a database."""

import os

import polars as pl
from pydantic import BaseModel

from twinbeat.inbox.segments import Batch, Segments
from twinbeat.storage import PARTIAL, read_json, write_json
from twinbeat.warehouse.tombstones import Tombstones

FILE = "forgotten.json"


class Forgotten(BaseModel, frozen=True):
    purge: str = ""
    """Changes whenever the segments are rewritten, which tells readers to start again."""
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


def purge_inbox(segments: Segments, stones: Tombstones) -> None:
    """Delete their events. Torn lines go too, since they may hold an id."""
    forgotten = Forgotten(purge=os.urandom(8).hex(), stones=stones)
    with segments.locked():
        for leftover in segments.folder.glob(f".*{PARTIAL}"):
            leftover.unlink()
        write_json(segments.folder / FILE, forgotten.model_dump(mode="json"))
        for number in segments.numbers():
            batches, _ = segments.read(number)
            kept = [forgotten.removed_from(batch) for batch in batches]
            segments.rewrite(number, kept)
