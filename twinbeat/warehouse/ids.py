"""The append-only id map. Positions are given in order of first appearance."""

from typing import Literal

import polars as pl

from twinbeat.rows import UNKNOWN
from twinbeat.warehouse.connection import Connection, run, scalar

Side = Literal["user", "item"]


def find_positions(db: Connection, side: Side, ids: pl.Series) -> pl.Series:
    """Null for an id that has no position yet, and UNKNOWN where there is no id."""
    if not scalar(db, "ids/count", side=side):
        return _translate(ids, pl.DataFrame(schema={"id": pl.String, "position": pl.Int32}))
    return _translate(ids, run(db, "ids/find", side=side, wanted=ids.unique().to_frame("id")))


def assign_positions(db: Connection, side: Side, ids: pl.Series, found: pl.Series) -> pl.Series:
    """`found`, as `find_positions` gave it, with a new position for each id that had none."""
    if not found.has_nulls():
        return found
    arrivals = (
        ids.filter(found.is_null())
        .unique(maintain_order=True)
        .to_frame("id")
        .with_row_index("position", offset=scalar(db, "ids/count", side=side))
        .cast({"position": pl.Int32})
    )
    run(db, "ids/add", side=side, arrivals=arrivals)
    return found.fill_null(_translate(ids, arrivals))


def _translate(ids: pl.Series, known: pl.DataFrame) -> pl.Series:
    joined = ids.to_frame("id").join(known, on="id", how="left", maintain_order="left")
    position = pl.when(pl.col("id").is_null()).then(UNKNOWN).otherwise("position")
    return joined.select(position.cast(pl.Int32).alias(ids.name)).to_series()
