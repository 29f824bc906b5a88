"""The `[[events]]` and `[[items]]` tables of `twinbeat.toml`."""

from typing import Annotated, Any, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, StrictInt, field_validator, model_validator

from twinbeat.core.schema import Section

Column: TypeAlias = str | Annotated[StrictInt, Field(ge=1)]
"""A name, or a position from 1."""

TimeColumns: TypeAlias = Column | Annotated[list[Column], Field(min_length=2)]
"""One column, or a date's and then those of its time of day."""

ColumnType = Literal[
    "text", "category", "tags", "number", "latitude", "longitude", "vector", "image"
]
Format = Literal["csv", "parquet", "jsonl", "xlsx", "duckdb"]
GridRows = Literal["users", "items"]
DecimalMark = Literal[".", ","]
Cell: TypeAlias = bool | int | float | str

TIME_FORMATS = (
    "iso",
    "day-first",
    "month-first",
    "epoch-s",
    "epoch-ms",
    "epoch-us",
    "epoch-ns",
    "spreadsheet-days",
)


def each_of(columns: TimeColumns | None) -> list[Column]:
    return columns if isinstance(columns, list) else [] if columns is None else [columns]


def _known_zone(name: str) -> str:
    try:
        return name if name == "UTC" else ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f'{name!r} is not a time zone such as "Europe/Paris"') from None


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Condition(Section):
    """A row is kept if its cell in `column` passes every test that is set."""

    column: Column
    equals: Cell | None = None
    one_of: list[Cell] | None = None
    none_of: list[Cell] | None = None
    matching: str | None = None
    not_matching: str | None = None
    above: float | None = None
    below: float | None = None
    at_least: float | None = None
    at_most: float | None = None
    present: bool | None = None

    @model_validator(mode="after")
    def _tests_something(self) -> Self:
        if len(self.model_dump(exclude_none=True)) == 1:
            tests = ", ".join(list(type(self).model_fields)[1:])
            raise ValueError(f"a condition needs one of: {tests}")
        return self


class Source(Section):
    """Where the files are and how they are written."""

    name: str = Field(min_length=1)
    path: str = Field(min_length=1)
    """A file, folder or glob, relative to the workspace."""
    format: Format | None = None
    """By default, each file's extension decides."""
    delimiter: str | None = Field(None, pattern=r'^[^"\r\n]+$')
    """By default a tab in `.tsv` files and a comma in others. A space means any run of blanks."""
    quoted: bool = True
    """False if a double quote is a character like any other."""
    header: bool = True
    encoding: str | None = None
    """By default, each file's bytes decide between UTF-8 and Windows-1252."""
    decimal: DecimalMark | None = None
    """Once set, the other mark may group thousands. By default: a point, and no grouping."""
    time_format: str = "iso"
    """One of `TIME_FORMATS`, or a strftime pattern."""
    timezone: TimeZone = "UTC"
    """Of the times that carry no offset."""
    sheet: str | None = None
    table: str | None = None
    keep: list[Condition] = Field(default_factory=list)

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode("utf-8" if encoding is None else encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is not an encoding; try 'cp1252'") from None
        return encoding

    @field_validator("time_format")
    @classmethod
    def _known_time_format(cls, time_format: str) -> str:
        if "%" not in time_format and time_format not in TIME_FORMATS:
            raise ValueError(f"use one of {', '.join(TIME_FORMATS)}, or a pattern like '%Y%m%d'")
        return time_format


class EventSource(Source):
    name: str = Field("events", min_length=1)
    user: Column | None = None
    """May be left out if there is a `session`: every row is then an anonymous visit."""
    item: Column | None = None
    time: TimeColumns | None = None
    value: Column | None = None
    session: Column | None = None
    type: Column | None = None
    event_id: Column | None = None
    constant_type: str | None = None
    """The type of every event, where no column gives one."""
    min_value: float | None = None
    max_value: float | None = None
    snapshot: bool = False
    """Each reading replaces the last."""
    ordered: bool = False
    """The rows have no time, but their order means something."""
    rows: GridRows | None = None
    """Makes the file a grid. `user` or `item` may then name the column of row labels."""
    unseen: list[int | float | str] = Field(default_factory=list)
    """Further marks for a grid's empty cells."""

    @model_validator(mode="before")
    @classmethod
    def _grid_is_snapshot(cls, values: Any) -> Any:
        is_grid = isinstance(values, dict) and values.get("rows")
        return {"snapshot": True} | values if is_grid else values

    @model_validator(mode="after")
    def _suits_layout(self) -> Self:
        if self.rows is None:
            if self.unseen:
                raise ValueError('`unseen` is for a grid; set `rows` to "users" or "items"')
            return self
        across = "item" if self.rows == "users" else "user"
        for key in (across, "time", "value", "session", "type", "event_id"):
            if getattr(self, key) is not None:
                raise ValueError(f"a grid with {self.rows} as `rows` has no `{key}` column")
        if not (self.header and self.snapshot):
            raise ValueError("a grid always has a `header`, and is always a `snapshot`")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.rows is None and self.item is None:
            raise ValueError("name an `item` column, or set `rows` for a grid")
        if self.rows is None and self.user is None and self.session is None:
            raise ValueError("name a `user` column, a `session` column or both")
        if self.ordered and self.rows is not None:
            raise ValueError("a grid's cells have no order; remove `ordered`")
        if self.ordered and self.time is not None:
            raise ValueError("`ordered` is for rows without a `time`; set only one of them")
        if self.type is not None and self.constant_type is not None:
            raise ValueError("set `type` or `constant_type`, not both")
        low, high = self.min_value, self.max_value
        if low is not None and high is not None and low > high:
            raise ValueError("`min_value` is above `max_value`")
        return self


class ItemSource(Source):
    name: str = Field("items", min_length=1)
    item: Column
    title: Column | None = None
    created: Column | None = None
    expires: Column | None = None
    columns: dict[str, ColumnType] = Field(default_factory=dict)
    """The attributes to keep. Without a header, their names are `column_1`, `column_2`, ..."""
