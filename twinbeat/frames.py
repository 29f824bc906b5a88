"""Polars frames as a dataset, for notebooks and benchmarks."""

from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.catalogue import VERSIONS, Catalogue
from twinbeat.dataset import Dataset, Events
from twinbeat.errors import SourceError
from twinbeat.rows import UNKNOWN, Doubles, Positions
from twinbeat.schema import Kind
from twinbeat.sessions import number_sessions
from twinbeat.sources.attributes import typed_attributes
from twinbeat.sources.cells import id_text
from twinbeat.sources.guess_types import guess_column_types


class Frames(NamedTuple):
    data: Dataset
    users: pl.Series
    items: pl.Series


def from_frames(
    events: pl.DataFrame, items: pl.DataFrame | None = None, kind: Kind = "clicks"
) -> Frames:
    """`events` has `user`, `item` and perhaps `time`, `value` and `session`; `items` has `item`.

    There is no quarantine here, so a bad row is an error.
    """
    _require(events, "events", "user", "item", *([] if kind == "clicks" else ["value"]))
    _refuse_rows(events["item"].is_null(), "has no item")
    timed = "time" in events.columns
    times = _seconds(events["time"]) if timed else np.full(len(events), np.nan)
    values = np.ones(len(events)) if kind == "clicks" else _values(events["value"], kind)
    if timed:
        _refuse_rows(pl.Series(~np.isfinite(times)), "has no readable time")
        order = np.argsort(times, kind="stable")
        events, times, values = events[order], times[order], values[order]

    listed = pl.Series(dtype=pl.String) if items is None else _listed_ids(items)
    item_positions, item_ids = _number(events["item"], known=listed.unique(maintain_order=True))
    user_positions, user_ids = _number(events["user"], known=pl.Series(dtype=pl.String))
    sessions = _sessions(events)
    _refuse_rows(pl.Series((user_positions < 0) & (sessions < 0)), "has neither user nor session")
    arrays = Events(
        user=user_positions,
        item=item_positions,
        time=times,
        value=values,
        session=sessions,
        consumed=np.ones(len(events), np.bool_),
        serial=np.arange(len(events)),
    )
    catalogue = Catalogue.empty() if items is None else _catalogue(items, listed)
    return Frames(
        Dataset(kind, len(user_ids), len(item_ids), arrays, catalogue), user_ids, item_ids
    )


def _number(column: pl.Series, known: pl.Series) -> tuple[Positions, pl.Series]:
    """Positions by first appearance after the `known` ids. Only distinct ids are made text."""
    distinct = column.drop_nulls().unique(maintain_order=True)
    texts = id_text(distinct)
    ids = pl.concat([known, texts]).drop_nulls().unique(maintain_order=True)
    numbers = pl.int_range(len(ids), dtype=pl.Int32, eager=True)
    codes = texts.replace_strict(ids, numbers, default=UNKNOWN, return_dtype=pl.Int32)
    positions = column.replace_strict(distinct, codes, default=UNKNOWN, return_dtype=pl.Int32)
    return positions.to_numpy(writable=True), ids


def _sessions(events: pl.DataFrame) -> Positions:
    if "session" not in events.columns:
        return np.full(len(events), UNKNOWN, np.int32)
    return number_sessions(events).to_numpy(writable=True)


def _seconds(times: pl.Series) -> Doubles:
    if times.dtype.is_temporal():
        times = times.dt.epoch("us") / 1e6
    elif not times.dtype.is_numeric():
        raise SourceError(f"`{times.name}` is {times.dtype}; cast it to a date, time or seconds.")
    return times.cast(pl.Float64).to_numpy(writable=True)


def _values(column: pl.Series, kind: Kind) -> Doubles:
    values = column.cast(pl.Float64, strict=False).fill_null(np.nan)
    _refuse_rows(~values.is_finite(), "has no finite value")
    if kind == "counts":
        _refuse_rows(values < 0, "has a negative count")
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
    return Catalogue(versions, typed_attributes(features, column_types), column_types)


def _require(frame: pl.DataFrame, role: str, *columns: str) -> None:
    if not isinstance(frame, pl.DataFrame):
        given = f"{type(frame).__module__.partition('.')[0]}.{type(frame).__name__}"
        raise SourceError(
            f"`{role}` must be a Polars DataFrame, not {given}. Convert it with `pl.DataFrame`."
        )
    for column in columns:
        if column not in frame.columns:
            raise SourceError(f"`{role}` needs a column {column!r}; it has {frame.columns}.")
    if frame.is_empty():
        raise SourceError(f"`{role}` has no rows.")


def _refuse_rows(bad: pl.Series, fault: str, role: str = "events") -> None:
    if bad.any():
        raise SourceError(f"A row of `{role}` {fault} ({bad.sum()} in all). Drop or mend it.")
