"""The append-only id map."""

from typing import Literal

import polars as pl

from twinbeat.core.rows import UNKNOWN
from twinbeat.warehouse.connection import Connection, run, scalar

Side = Literal["user", "item"]


def find_positions(db: Connection, side: Side, ids: pl.Series) -> pl.Series:
    """Null for an id that has no position yet, and UNKNOWN where there is no id."""
    count = scalar(db, "ids/count", side=side)
    if not count:
        return ids.to_frame("id").select(_position(None).alias(ids.name)).to_series()
    if count < len(ids):  # Then reading them all is quicker than telling which are wanted.
        return _translate(ids, run(db, "ids/all", side=side).with_row_index("position"))
    return _translate(ids, run(db, "ids/find", side=side, wanted=ids.to_frame("id")))


def assign_positions(
    db: Connection, side: Side, ids: pl.Series, found: pl.Series, ordered: bool = False
) -> pl.Series:
    """`found`, as `find_positions` gave it, with a new position for each id that had none.

    New ids follow their text, so that the order of rows leaves no trace, unless it is `ordered`.
    """
    if not found.has_nulls():
        return found
    new = ids.filter(found.is_null()).to_frame("id").lazy()
    new = new.group_by("id", maintain_order=ordered).agg()  # Unlike `unique`, it uses every core.
    arrivals = (
        (new if ordered else new.sort("id"))
        .with_row_index("position", offset=scalar(db, "ids/count", side=side))
        .cast({"position": pl.Int32})
        .collect(engine="streaming")
    )
    run(db, "ids/add", side=side, arrivals=arrivals)
    return found.fill_null(_translate(ids, arrivals))


def _translate(ids: pl.Series, known: pl.DataFrame) -> pl.Series:
    joined = ids.to_frame("id").lazy().join(known.lazy(), "id", "left", maintain_order="left")
    positions = joined.select(_position(pl.col("position")).alias(ids.name))
    return positions.collect(engine="streaming").to_series()


def _position(found: pl.Expr | None) -> pl.Expr:
    return pl.when(pl.col("id").is_null()).then(UNKNOWN).otherwise(found).cast(pl.Int32)
