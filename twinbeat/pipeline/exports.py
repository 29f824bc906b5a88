"""Everyone's lists, values and vectors, as tables made batch by batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from twinbeat.core import progress
from twinbeat.core.errors import SettingsError
from twinbeat.core.kernels import Job, spans
from twinbeat.core.rows import UNKNOWN, Labels, Positions
from twinbeat.core.schema import validate
from twinbeat.core.storage import replacing
from twinbeat.core.workers import distribute, round_size
from twinbeat.data.query import Query
from twinbeat.pipeline.releases.live import open_live
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.options import Mode, Options, SimilarOptions
from twinbeat.ranking.recommender import Recommender

BATCH = 512
PAIRS_A_BATCH = 4096
VECTORS_A_BATCH = 65_536
What = Literal["for-you", "similar", "values", "vectors"]
Tables = Iterator[pl.DataFrame]
Askers = tuple[Positions, int]
"""Some users or items, and the category that their lists keep to, or UNKNOWN."""


@dataclass(frozen=True)
class Order:
    what: What
    out: Path
    k: int = 10
    model: str | None = None
    mode: Mode = "next"
    pairs: Path | None = None

    def __post_init__(self) -> None:
        if (self.what == "values") != (self.pairs is not None):
            raise SettingsError("--pairs FILE goes with `export values`, which needs it.")
        if self.mode != "next" and self.what != "similar":
            raise SettingsError("--mode goes with `export similar`.")


def export(workspace: Workspace, order: Order) -> tuple[str, int]:
    """Returns the name of the release that answered, and the number of rows."""
    recommender = open_live(workspace)
    folder = workspace.releases / recommender.release
    if order.pairs:
        from twinbeat.sources.guessing.guess import read_pairs

        tables = values(recommender, read_pairs(order.pairs), order.model, folder)
    elif order.what == "vectors":
        tables = vectors(recommender, order.model)
    elif order.what == "for-you":
        tables = for_you(recommender, order.k, order.model, folder)
    else:
        tables = similar(recommender, order.k, order.model, order.mode, folder)
    return recommender.release, write(tables, order.out)


def for_you(
    recommender: Recommender, k: int = 10, model: str | None = None, folder: Path | None = None
) -> Tables:
    """Columns: user, item, rank, score, source. Workers open the release in `folder`."""
    users = np.flatnonzero(recommender.lookups.histories.lengths()).astype(np.int32)
    k, name = validate(Options, {"k": k}).k, recommender.list_model(model).name
    batches = [(users[span], UNKNOWN) for span in _spans(len(users))]
    return _in_batches(partial(_Source(recommender, folder).lists, "user", name, k), batches)


def similar(
    recommender: Recommender,
    k: int = 10,
    model: str | None = None,
    mode: Mode = "next",
    folder: Path | None = None,
) -> Tables:
    """Columns: item, similar, rank, score, source. Alternatives come category by category."""
    k = validate(SimilarOptions, {"k": k, "mode": mode}).k
    categories = recommender.lookups.inventory.categories
    within = categories if mode == "alternatives" else np.full_like(categories, UNKNOWN)
    items = np.argsort(within, kind="stable").astype(np.int32)
    kinds, firsts = np.unique(within[items], return_index=True)
    batches = [
        (members[span], category)
        for category, members in zip(kinds.tolist(), np.split(items, firsts[1:]), strict=True)
        for span in _spans(len(members))
    ]
    name = recommender.list_model(model, mode).name
    return _in_batches(partial(_Source(recommender, folder).lists, "item", name, k), batches)


def values(
    recommender: Recommender,
    pairs: pl.DataFrame,
    model: str | None = None,
    folder: Path | None = None,
) -> Tables:
    """Columns: user, item, prediction, source. An unknown id gets a labelled fallback."""
    lookups, name = recommender.lookups, recommender.value_model(model).name
    users, items = lookups.users.find_all(pairs["user"]), lookups.items.find_all(pairs["item"])
    batches = [
        (pairs[span], users[span], items[span])
        for span in spans(len(pairs), PAIRS_A_BATCH) or _spans(0)
    ]
    return _in_batches(partial(_Source(recommender, folder).values, name), batches)


def vectors(recommender: Recommender, model: str | None = None) -> Tables:
    """Columns: item, vector, source. An item that has no vector has no row."""
    scorer, ids = recommender.vector_model(model), recommender.lookups.items.to_series()
    for span in spans(len(ids), VECTORS_A_BATCH) or _spans(0):
        found = scorer.vectors_of(np.arange(span.start, span.stop, dtype=np.int32))
        table = pl.DataFrame({"item": ids[span], "vector": found})
        yield table.filter(np.asarray(found.any(axis=1))).with_columns(source=pl.lit(scorer.name))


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


@dataclass(frozen=True)
class _Source:
    """Makes the tables. It goes to a worker as the path of its release, which is opened there."""

    opened: Recommender | None
    folder: Path | None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Source, (None if self.folder else self.opened, self.folder)

    @cached_property
    def recommender(self) -> Recommender:
        if self.opened:
            return self.opened
        if not self.folder or not self.folder.is_dir():
            raise SettingsError(
                f"A worker cannot see {self.folder}. Every worker needs the workspace on shared "
                "storage, at the same path. If the release was pruned meanwhile, export again."
            )
        return Release(self.folder).open()

    @cached_property
    def user_ids(self) -> pl.Series:
        return self.recommender.lookups.users.to_series()

    @cached_property
    def item_ids(self) -> pl.Series:
        return self.recommender.lookups.items.to_series()

    def lists(self, asker: str, name: str, k: int, batch: Askers) -> pl.DataFrame:
        lookups, model = self.recommender.lookups, self.recommender.models[name]
        (positions, category), for_users = batch, asker == "user"
        query = Query(lookups.histories.take(positions)) if for_users else Query.about(positions)
        lists = self.recommender.rank(model, query, k, lookups.inventory_for((), category))
        asked, listed = (self.user_ids, "item") if for_users else (self.item_ids, "similar")
        return pl.DataFrame(
            {
                asker: asked.gather(positions[lists.rows.owners]),
                listed: self.item_ids.gather(lists.rows.columns),
                "rank": lists.rows.places + 1,
                "score": lists.rows.values,
                "source": _texts(lists.sources(model, query)),
            }
        )

    def values(self, name: str, batch: tuple[pl.DataFrame, Positions, Positions]) -> pl.DataFrame:
        recommender, (pairs, users, items) = self.recommender, batch
        distinct, rows = np.unique(users, return_inverse=True)
        model, histories = recommender.models[name], recommender.lookups.histories.take(distinct)
        predicted, sources = recommender.predict_all(model, histories, rows.astype(np.int32), items)
        return pairs.with_columns(prediction=pl.Series(predicted), source=_texts(sources))


def _spans(length: int) -> list[slice]:
    return spans(length, BATCH) or [slice(0, 0)]


def _in_batches(table: Callable[[Job], pl.DataFrame], batches: list[Job]) -> Tables:
    for group in progress.track(spans(len(batches), round_size()), "Export"):
        yield pl.concat(distribute("Export blocks", table, batches[group]))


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
            if "vector" in table.columns:  # CSV has no arrays, so each number gets a column.
                width = cast(pl.Array, table.schema["vector"]).size
                names = [f"vector_{axis}" for axis in range(width)]
                table = table.with_columns(pl.col("vector").arr.to_struct(names)).unnest("vector")
            spreadsheet_safe(table).write_csv(output, include_header=number == 0)
            yield len(table)
