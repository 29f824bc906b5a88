"""What every format is read into, and how its header and columns are found."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import median_high

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.names import EVENT_COLUMNS, ITEM_COLUMNS
from twinbeat.sources.source_settings import Column

MAX_COLUMNS = 2_000
TOP_ROWS = 100
"""How far down a header is looked for."""


@dataclass(frozen=True)
class FileTable:
    names: list[str]
    """Empty if the file is."""
    rows: pl.LazyFrame
    """Cells in the columns "0", "1" and so on, and a Boolean `malformed`."""
    raw: pl.Expr
    """A row as text."""
    native_numbers: bool = True
    """A column of text may hold typed numbers too, which come with a point."""
    may_have_exponents: bool = True
    """False spares the search for rounded ids."""
    may_nest: bool = False
    """Any cell of text may be a JSON object or list."""
    partitions: tuple[str, ...] = ()
    """The names that come from the file's folders."""

    @staticmethod
    def empty() -> "FileTable":
        return FileTable([], pl.LazyFrame(), pl.lit(""))

    @staticmethod
    def of_cells(names: list[str], cells: pl.LazyFrame) -> "FileTable":
        refuse_many_columns(len(names))
        places = {name: str(place) for place, name in enumerate(cells.collect_schema())}
        raw = pl.struct(list(places.values())).struct.rename_fields(list(places))
        rows = cells.rename(places).with_columns(malformed=False)
        return FileTable(names, rows, raw.struct.json_encode())

    def with_columns(self, columns: Mapping[str, pl.Expr | pl.Series]) -> "FileTable":
        refuse_many_columns(len(self.names) + len(columns))
        cells = (one.alias(str(at)) for at, one in enumerate(columns.values(), len(self.names)))
        return replace(self, names=[*self.names, *columns], rows=self.rows.with_columns(cells))

    def locate(self, column: Column, expected: Collection[str]) -> str:
        """The key in `rows` of the column with this name or position."""
        places = places_of(column, self.names)
        if len(places) > 1:
            raise SourceError(f"several columns are called {column!r}; give a position instead")
        if not places:
            # An unfamiliar name may be a user's id: a JSON key, or a cell taken for the header.
            known = {*map(fold, expected), *EVENT_COLUMNS, *ITEM_COLUMNS}
            shown = [name for name in self.names if fold(name) in known]
            others = len(self.names) - len(shown)
            has = filter(None, [listing(shown), others and f"{others} with other names"])
            raise SourceError(
                f"it has no column {column!r}, only {' and '.join(map(str, has))}; "
                "check the column's name, `delimiter` and `header`"
            )
        return str(places[0])


def places_of(column: Column, names: Sequence[str]) -> list[int]:
    """An exact name wins over one that differs in case, spaces or punctuation."""
    if isinstance(column, int):
        return [column - 1] if 1 <= column <= len(names) else []
    exact = [place for place, name in enumerate(names) if name == column]
    return exact or [place for place, name in enumerate(names) if fold(name) == fold(column)]


def fold(name: str) -> str:
    """`User ID`, `user_id` and `userId` are one name."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


def listing(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20]) + (", ..." if names[20:] else "")


def refuse_many_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise SourceError(f"it has {count:,} columns, and the limit is {MAX_COLUMNS:,}")


def column_names(header: Sequence[str | None]) -> list[str]:
    return [(name or "").strip() or f"column_{place}" for place, name in enumerate(header, 1)]


def is_unnamed(name: str, place: int) -> bool:
    return name == f"column_{place + 1}"


def find_header(top: Sequence[Sequence[str | None]], expected: Collection[str]) -> int:
    """The first row with the most expected names; failing that, the first as full as the rest."""
    wanted = {fold(name) for name in expected}
    filled = [[cell for cell in row if cell and cell.strip()] for row in top]
    # Most rows of a sparse grid hold only their label, and so are no fuller than a title.
    usual = max(median_high(map(len, filled)), min(max(map(len, filled)), 2))
    first_full = next(
        place
        for place, row in enumerate(top)
        # A data frame's index is saved under no name.
        if len(filled[place]) + (not row[0]) >= usual
    )
    matches = [len(wanted & {fold(cell) for cell in row}) for row in filled]
    best = matches.index(max(matches))
    # One match alone may be a title, or a cell of data.
    return best if matches[best] > 1 else first_full


def with_fractions(cells: pl.DataFrame) -> list[str]:
    """Columns of numbers with points. If they were typed, `decimal` must not reread them."""
    return [
        text.name
        for text in cells
        if text.cast(pl.Float64, strict=False).count() == text.count()
        and text.str.contains(".", literal=True).any()
    ]
