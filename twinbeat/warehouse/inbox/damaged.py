"""Damaged inbox lines, kept in files of their own until the operator deletes those."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from twinbeat.warehouse.inbox.forgotten import Forgotten, erase_mentions, restart_readers
from twinbeat.warehouse.inbox.segments import Segments, write_lines
from twinbeat.warehouse.tombstones import Tombstones

_SHOWN_BYTES = 2_000
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def keep_damaged(segments: Segments, lines: Mapping[int, list[bytes]], stones: Tombstones) -> None:
    """`lines` are by segment. Keeping them twice changes nothing."""
    if not lines:
        return
    with segments.locked():
        for number, damaged in lines.items():
            write_lines(segments.damage_file(number), erase_mentions(damaged, stones))
        # A server that read them whole would take them for retries when they are posted again.
        restart_readers(segments, Forgotten.read(segments).stones)


def damaged_lines(segments: Segments) -> dict[Path, list[str]]:
    """The start of each line, as text that is safe to print."""
    found = {}
    for file in segments.damage_files():
        with suppress(FileNotFoundError):
            if lines := [line for line in file.read_bytes().split(b"\n") if line]:
                texts = (line[:_SHOWN_BYTES].decode(errors="replace") for line in lines)
                found[file] = [_CONTROL.sub("\ufffd", text) for text in texts]
    return found
