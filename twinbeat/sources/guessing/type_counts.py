"""Which event types a log holds."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.files import find_files
from twinbeat.sources.formats import reading
from twinbeat.sources.records import Records
from twinbeat.sources.source_settings import EventSource

MOST_TYPES = 50
_MOST_BYTES = 1_000_000_000


def event_types(root: Path, source: EventSource) -> list[str]:
    """As written, the most frequent first. A very large log is judged by some of its files."""
    if source.type is None:
        return []
    files = find_files(root, source)
    counts: Counter[str] = Counter()
    for file in files[:: sum(file.stat().st_size for file in files) // _MOST_BYTES + 1]:
        with suppress(SourceError), reading(file):  # Ingest reports it.
            records = Records.read(file, source, (source.user, source.item, source.type))
            if records.table.names:
                rows = records.table.rows.filter(~pl.col("malformed"))
                types = rows.select(type=records.known_text(source.type))
                counted = types.drop_nulls().group_by("type").len().filter(~records.nested("type"))
                counts.update(dict(counted.collect(engine="streaming").rows()))
    return sorted(counts, key=lambda name: (-counts[name], name))[:MOST_TYPES]
