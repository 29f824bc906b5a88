"""Everyone's lists and values, as tables made batch by batch."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from twinbeat import progress
from twinbeat.errors import SettingsError
from twinbeat.kernels import Job, in_threads, spans, thread_count
from twinbeat.models.base import Model
from twinbeat.query import Anchors, Query
from twinbeat.ranking.lists import rank
from twinbeat.ranking.options import Mode, Options, SimilarOptions
from twinbeat.recommender import Recommender
from twinbeat.rows import UNKNOWN, Labels, Positions
from twinbeat.schema import validate
from twinbeat.storage import replacing

BATCH = 512
PAIRS_A_BATCH = 4096
Tables = Iterator[pl.DataFrame]
Askers = tuple[Positions, int]
"""Some users or items, and the category that their lists keep to, or UNKNOWN."""


def for_you(recommender: Recommender, k: int = 10, model: str | None = None) -> Tables:
    """Columns: user, item, rank, score, source."""
    directory = recommender.directory
    users = np.flatnonzero(directory.histories.cells.lengths).astype(np.int32)
    asked = directory.users.to_series().alias("user")
    k, scorer = validate(Options, {"k": k}).k, recommender.list_model(model)
    batches = [(users[span], UNKNOWN) for span in _spans(len(users))]
    return _lists(recommender, scorer, k, batches, directory.histories.take, asked, "item")


def similar(
    recommender: Recommender, k: int = 10, model: str | None = None, mode: Mode = "next"
) -> Tables:
    """Columns: item, similar, rank, score, source. Alternatives come category by category."""
    k = validate(SimilarOptions, {"k": k, "mode": mode}).k
    asked = recommender.directory.items.to_series().alias("item")
    categories = recommender.directory.shelf.categories
    within = categories if mode == "alternatives" else np.full_like(categories, UNKNOWN)
    items = np.argsort(within, kind="stable").astype(np.int32)
    kinds, firsts = np.unique(within[items], return_index=True)
    batches = [
        (members[span], category)
        for category, members in zip(kinds.tolist(), np.split(items, firsts[1:]), strict=True)
        for span in _spans(len(members))
    ]
    scorer = recommender.list_model(model, mode)
    return _lists(recommender, scorer, k, batches, Anchors, asked, "similar")


def values(recommender: Recommender, pairs: pl.DataFrame, model: str | None = None) -> Tables:
    """Columns: user, item, prediction, source. An unknown id gets a labelled fallback."""
    directory, scorer = recommender.directory, recommender.value_model(model)
    users, items = directory.users.find_all(pairs["user"]), directory.items.find_all(pairs["item"])

    def table(batch: slice) -> pl.DataFrame:
        cells = users[batch], items[batch]
        predicted, sources = recommender.predict_all(scorer, directory.histories, *cells)
        return pairs[batch].with_columns(prediction=pl.Series(predicted), source=_texts(sources))

    return _in_batches(table, spans(len(pairs), PAIRS_A_BATCH) or _spans(0))


def write(tables: Iterable[pl.DataFrame], file: Path) -> int:
    """Write Parquet or CSV, whole or not at all. Returns the number of rows."""
    writers = {".parquet": _write_parquet, ".csv": _write_csv}
    if file.suffix.lower() not in writers:
        raise SettingsError(f"Cannot tell the format of {file}: end it in .parquet or .csv.")
    with replacing(file) as scratch:
        return sum(writers[file.suffix.lower()](iter(tables), scratch))


def spreadsheet_safe(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = pl.col(pl.String)
    risky = text.str.contains(r"^(\s*[=+\-@]|[\t\r])") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return table.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())


def _lists(
    recommender: Recommender,
    model: Model[Any],
    k: int,
    batches: list[Askers],
    query_of: Callable[[Positions], Query],
    asked: pl.Series,
    listed: str,
) -> Tables:
    item_ids = recommender.directory.items.to_series()

    def table(batch: Askers) -> pl.DataFrame:
        positions, category = batch
        query = query_of(positions)
        lists = rank(model, query, recommender.directory.shelf_for((), category), k)
        return pl.DataFrame(
            {
                asked.name: asked.gather(positions[lists.rows.owners]),
                listed: item_ids.gather(lists.rows.columns),
                "rank": lists.rows.places + 1,
                "score": lists.rows.values,
                "source": _texts(lists.sources(model, query)),
            }
        )

    return _in_batches(table, batches)


def _spans(length: int) -> list[slice]:
    return spans(length, BATCH) or [slice(0, 0)]


def _in_batches(table: Callable[[Job], pl.DataFrame], batches: list[Job]) -> Tables:
    for group in progress.track(spans(len(batches), 8 * thread_count()), "Export"):
        yield pl.concat(in_threads(table, batches[group]))


def _texts(labels: Labels) -> pl.Series:
    return pl.Series(labels.tolist(), dtype=pl.String)


def _write_parquet(tables: Tables, file: Path) -> Iterator[int]:
    first = next(tables).to_arrow()
    with pq.ParquetWriter(file, first.schema, compression="zstd") as writer:
        writer.write_table(first)
        yield len(first)
        for table in tables:
            writer.write_table(table.to_arrow())
            yield len(table)


def _write_csv(tables: Tables, file: Path) -> Iterator[int]:
    with file.open("wb") as output:
        for number, table in enumerate(tables):
            spreadsheet_safe(table).write_csv(output, include_header=number == 0)
            yield len(table)
