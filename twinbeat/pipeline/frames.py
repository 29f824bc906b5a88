"""Polars and pandas frames as a dataset, for notebooks and benchmarks."""

from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.core.rows import UNKNOWN, Doubles, Positions
from twinbeat.data.catalogue import VERSIONS, Catalogue
from twinbeat.data.dataset import Dataset
from twinbeat.data.event_log import Conventions, arrange, events_of
from twinbeat.data.event_types import EventTypes
from twinbeat.data.kinds import Kind
from twinbeat.sources.attributes import typed_attributes
from twinbeat.sources.cells import MISSING, as_text, id_text
from twinbeat.sources.guessing.column_types import guess_column_types

if TYPE_CHECKING:
    import pandas as pd

Frame: TypeAlias = "pl.DataFrame | pd.DataFrame"


class Frames(NamedTuple):
    data: Dataset
    users: pl.Series
    items: pl.Series


def from_frames(
    events: Frame,
    items: "Frame | None" = None,
    kind: Kind = "clicks",
    types: EventTypes | None = None,
    ordered: bool = False,
) -> Frames:
    """`events` has `item`, a `user` or a `session` or both, and perhaps `time`, `value` and `type`.

    There is no quarantine here, so a bad row is an error.
    """
    events, items = _polars(events, "events"), None if items is None else _polars(items, "items")
    if "session" in events.columns and "user" not in events.columns:
        events = events.with_columns(user=pl.lit(None, pl.String))
    _require(events, "events", "user", "item", *([] if kind == "clicks" else ["value"]))
    _refuse_rows(events["item"].is_null(), "has no item")
    timed = "time" in events.columns
    times = _seconds(events["time"]) if timed else np.full(len(events), np.nan)
    valued = kind != "clicks" or events.schema.get("value", pl.Null()).is_numeric()
    values = _values(events["value"], kind) if valued else np.ones(len(events))
    if timed:
        _refuse_rows(pl.Series(~np.isfinite(times)), "has no readable time")
        order = np.argsort(times, kind="stable")
        events, times, values = events[order], times[order], values[order]
    if kind == "counts" and "type" not in events.columns:
        _refuse_rows(pl.Series(values < 0), "has a negative count")
    sessions, names = (
        events.get_column(name, default=pl.repeat(None, len(events), dtype=pl.String, eager=True))
        for name in ("session", "type")
    )
    by_text = not (timed or ordered or sessions.count())

    listed = pl.Series(dtype=pl.String) if items is None else _listed_ids(items)
    item_positions, item_ids = _number(events["item"], listed.unique(maintain_order=True), by_text)
    user_positions, user_ids = _number(events["user"], listed.clear(), by_text)
    _refuse_rows(pl.Series(user_positions < 0) & sessions.is_null(), "has neither user nor session")
    columns = {"user": user_positions, "item": item_positions, "time": times, "value": values}
    table = pl.DataFrame(columns | {"serial": np.arange(len(events))}, nan_to_null=True)
    table = table.with_columns(
        session=sessions, type=as_text(names), source=pl.lit("frame"), batch=0, ordered=ordered
    )
    placeholders = (item_ids.is_in(MISSING) & ~item_ids.is_in(listed.implode())).arg_true()
    table = table.filter(~pl.col("item").is_in(placeholders.cast(pl.Int32).implode()))
    arrays = events_of(arrange(table, kind, Conventions.of_table(table, types or EventTypes())))
    catalogue = Catalogue.empty() if items is None else _catalogue(items, listed)
    return Frames(
        Dataset(kind, len(user_ids), len(item_ids), arrays, catalogue), user_ids, item_ids
    )


def _number(
    column: pl.Series, known: pl.Series, by_text: bool = False
) -> tuple[Positions, pl.Series]:
    """Positions after the `known` ids: by first appearance, or else by text."""
    distinct = column.drop_nulls().unique(maintain_order=True)
    texts = id_text(distinct)
    ids = (
        pl.concat([known, texts.sort() if by_text else texts])
        .drop_nulls()
        .unique(maintain_order=True)
    )
    numbers = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    codes = texts.replace_strict(ids, numbers, default=UNKNOWN, return_dtype=pl.Int32)
    positions = column.replace_strict(distinct, codes, default=UNKNOWN, return_dtype=pl.Int32)
    return positions.to_numpy(writable=True), ids


def _seconds(times: pl.Series) -> Doubles:
    if times.dtype.is_temporal():
        times = times.dt.epoch("us") / 1e6
    elif not times.dtype.is_numeric():
        raise SourceError(f"`{times.name}` is {times.dtype}; cast it to a date, time or seconds.")
    return times.cast(pl.Float64).to_numpy(writable=True)


def _values(column: pl.Series, kind: Kind) -> Doubles:
    values = column.cast(pl.Float64, strict=False).fill_null(np.nan)
    if kind == "clicks":  # Only a negative one, for a return, means anything.
        return np.where(values.to_numpy() < 0, -1.0, 1.0)
    _refuse_rows(~values.is_finite(), "has no finite value")
    return values.to_numpy(writable=True)


def _listed_ids(items: pl.DataFrame) -> pl.Series:
    _require(items, "items", "item")
    ids = id_text(items["item"])
    _refuse_rows(ids.is_null(), "has no item", "items")
    return ids


def _catalogue(items: pl.DataFrame, ids: pl.Series) -> Catalogue:
    times = {name: _seconds(items[name]) for name in ("created", "expires") if name in items}
    columns = {
        "item": _number(ids, known=ids.clear())[0],
        "valid_from": -np.inf,
        "listed": True,
        "title": items.get_column("title", default=None),
        "created": None,
        "expires": None,
    }
    versions = pl.DataFrame(columns | times).cast(VERSIONS).fill_nan(None)
    features = items.drop("item", *times)
    column_types = guess_column_types(features)
    return Catalogue(versions, typed_attributes(features, column_types), column_types, True)


def _polars(frame: Frame, role: str) -> pl.DataFrame:
    """A named index of a pandas frame counts as a column."""
    if isinstance(frame, pl.DataFrame):
        return frame
    import pandas as pd
    from pyarrow import ArrowException

    if not isinstance(frame, pd.DataFrame):
        given = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise SourceError(f"`{role}` must be a Polars or pandas DataFrame, not {given}.")
    named = [name for name in frame.index.names if name and name not in frame.columns]
    columns = {}
    for name, cells in (frame.reset_index(named) if named else frame).items():
        if str(name) in columns:
            raise SourceError(f"`{role}` has two columns named {name!r}.")
        try:
            columns[str(name)] = pl.from_pandas(cells)
        except ArrowException as error:
            raise SourceError(f"The column {name!r} of `{role}` mixes types: {error}") from error
    return pl.DataFrame(columns)


def _require(frame: pl.DataFrame, role: str, *columns: str) -> None:
    for column in columns:
        if column not in frame.columns:
            raise SourceError(f"`{role}` needs a column {column!r}; it has {frame.columns}.")
    if frame.is_empty():
        raise SourceError(f"`{role}` has no rows.")


def _refuse_rows(bad: pl.Series, fault: str, role: str = "events") -> None:
    if bad.any():
        raise SourceError(f"A row of `{role}` {fault} ({bad.sum()} in all). Drop or mend it.")
