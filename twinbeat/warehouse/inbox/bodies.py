"""The shape of a request's body. What its cells mean is for the readers of files to judge."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, Required, TypeAlias

import polars as pl
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config
from pydantic_core import from_json
from typing_extensions import TypedDict

from twinbeat.core.errors import SourceError
from twinbeat.core.ids import text_of
from twinbeat.sources.records import Records
from twinbeat.sources.source_settings import Source
from twinbeat.sources.table import FileTable
from twinbeat.sources.text import MAX_FIELD_BYTES

MAX_ROWS = 1_000
SHOWN_FAULTS = 20

Cell: TypeAlias = str | int | float
Row: TypeAlias = dict[str, Any]


@with_config(ConfigDict(strict=True, extra="allow"))
class EventRow(TypedDict, total=False):
    """A user, or an anonymous session, took an item. Without a `time` it has the server's.

    Further fields are the columns that `keep` tests.
    """

    user: Cell | None
    item: Cell | None
    time: Cell | None
    value: Cell | None
    session: Cell | None
    type: Cell | None
    event_id: Cell | None


@with_config(ConfigDict(strict=True, extra="allow"))
class ItemRow(TypedDict, total=False):
    """An item as a whole. Further fields are the catalogue's columns, or tested by `keep`."""

    item: Required[Cell]
    title: Cell | None
    created: Cell | None
    expires: Cell | None


EVENT_ROW, ITEM_ROW = TypeAdapter(EventRow), TypeAdapter(ItemRow)
EVENT_FIELDS, ITEM_FIELDS = list(EventRow.__annotations__), list(ItemRow.__annotations__)


class Fault(TypedDict):
    index: int
    """The row's place in the array, from 0."""
    reason: str


class BatchError(SourceError):
    """Nothing of the batch was stored."""

    def __init__(self, message: str, faults: Iterable[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = list(faults)


class BatchTooLargeError(BatchError):
    """It has more than `MAX_ROWS`."""


def refuse(reasons: Mapping[int, str | None]) -> None:
    """Raise if there is a reason against any row."""
    faults = [Fault(index=index, reason=why) for index, why in reasons.items() if why]
    if faults:
        shown = "; ".join(f"row {f['index']}: {f['reason']}" for f in faults[:SHOWN_FAULTS])
        more = f"; and {len(faults) - SHOWN_FAULTS} more" if faults[SHOWN_FAULTS:] else ""
        raise BatchError(f"Nothing was stored. Correct the batch: {shown}{more}.", faults)


def rows_of(body: bytes, shape: TypeAdapter[Any], fields: list[str]) -> list[Row]:
    try:
        rows = from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise BatchError(f"The body is not JSON: {error}.") from error
    if not isinstance(rows, list):
        raise BatchError("The body must be a JSON array of objects, even for one row.")
    if len(rows) > MAX_ROWS:
        raise BatchTooLargeError(
            f"The batch has {len(rows):,} rows, and the limit is {MAX_ROWS:,}. Send it in parts."
        )
    refuse({index: _misshapen(row, shape, fields) for index, row in enumerate(rows)})
    return rows


def _misshapen(row: object, shape: TypeAdapter[Any], fields: list[str]) -> str | None:
    if not isinstance(row, dict):
        return "it is not an object"
    if unknown := [f"{name[:40]!r}" for name in row if name not in fields]:
        return f"unknown field {', '.join(unknown[:5])} (use {', '.join(fields[:30])})"
    try:
        shape.validate_python(row)
    except ValidationError as error:
        problem = error.errors()[0]
        need = "is required" if problem["type"] == "missing" else "must be text or a number"
        return f"`{problem['loc'][0]}` {need}"
    if len(json.dumps(row, ensure_ascii=False).encode()) > MAX_FIELD_BYTES:
        return f"it is over the limit of {MAX_FIELD_BYTES:,} bytes"
    for name, cell in row.items():
        if isinstance(cell, str) and "\0" in cell:
            return f"`{name}` holds a NUL character"
        if name in ("user", "item", "session", "event_id") and _has_lost_digits(cell):
            return f"`{name}` is a float so large that it has lost digits; send it as text"
    return None


def _has_lost_digits(cell: object) -> bool:
    return isinstance(cell, float) and abs(cell) > 2**53


def records_of(rows: list[Row], fields: list[str], source: Source) -> Records:
    cells = {name: [_text(row.get(name)) for row in rows] for name in fields}
    # Polars would take a name like ^a$ for a pattern.
    table = pl.DataFrame(
        pl.Series(str(place), column, pl.String) for place, column in enumerate(cells.values())
    )
    return Records(FileTable.of_cells(fields, table.lazy()), source, fields)


def _text(cell: object) -> str | None:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return None if cell is None else text_of(cell)
