"""`NULL`, `#N/A` and the like as an event's item: a missing id, unless the catalogue has it."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.cells import MISSING
from twinbeat.sources.records import MALFORMED_ROW, MISSING_ID
from twinbeat.warehouse.connection import Connection, connect, run
from twinbeat.warehouse.event_rows import CONTENT


def unknown_placeholders(db: Connection) -> list[str]:
    """Those that are no item's id."""
    catalogued = set(run(db, "catalogue/has_ids", wanted=pl.DataFrame({"id": MISSING}))["id"])
    return [text for text in MISSING if text not in catalogued]


def mark_placeholders(workspace: BaseWorkspace, rows: pl.DataFrame) -> pl.DataFrame:
    """A file's events, with the fault `missing_id` where the item is a placeholder."""
    if not rows["item"].is_in(MISSING).any():
        return rows
    with connect(workspace) as db:
        unknown = pl.col("item").is_in(unknown_placeholders(db))
    readable = ~pl.col("filtered") & pl.col("fault").ne_missing(MALFORMED_ROW)
    places = rows.select(unknown & readable).to_series().arg_true()
    # The reader kept the text only of the rows that it found faulty itself.
    texts = rows[places].select(pl.col("raw").fill_null(pl.struct(CONTENT).struct.json_encode()))
    return rows.with_columns(
        rows["fault"].scatter(places, MISSING_ID), rows["raw"].scatter(places, texts.to_series())
    )


@contextmanager
def watching_placeholders(db: Connection) -> Iterator[None]:
    """If the block makes a placeholder an item's id, the logs that may name it are read again."""
    before = unknown_placeholders(db)
    yield
    if set(before) - set(unknown_placeholders(db)):
        run(db, "quarantine/reopen_missing_ids")
