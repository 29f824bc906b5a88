"""A grid of users by items, as a table with one row for each cell that is filled."""

import re
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.data.kinds import Kind
from twinbeat.sources import names
from twinbeat.sources.cells import MISSING, as_numbers, as_text, id_text
from twinbeat.sources.formats import read_table
from twinbeat.sources.source_settings import EventSource, GridRows
from twinbeat.sources.table import FileTable, fold, is_unnamed
from twinbeat.sources.totals import total_rows

NAMES = ["user", "item", "value"]
UNSEEN = ["?", "\u2013", "\u2014", *MISSING]

ERROR = r"^#[A-Z][A-Z/0_]+[!?]$"
"""What a spreadsheet shows for a formula that failed, such as #DIV/0!."""

_SURELY_SORTED = 6
_PLACE = pl.format(
    "row {} ({}), column {} ({}): {}",
    *(pl.col(part).cast(pl.String).fill_null("") for part in ("row", "side", "place", "top", "2")),
)


def read_grid(file: Path, source: EventSource, kind: Kind, guessing: bool = False) -> FileTable:
    """The columns are `NAMES`, in reading order. A count or click of 0 is no event."""
    grid = read_table(file, source, ())
    if not grid.names:
        return grid
    cells = _filled_cells(grid, source, guessing)
    marks = pl.Series([*UNSEEN, *map(str, source.unseen), *([] if kind == "ratings" else ["0"])])
    numbers = as_numbers(cells["2"], source.decimal, grid.native_numbers)
    unseen = cells["2"].is_in(marks.implode()) | numbers.is_in(as_numbers(marks).implode())
    user, item = ("side", "top") if source.rows == "users" else ("top", "side")
    rows = cells.filter(pl.col("malformed") | ~unseen.fill_null(False))
    rows = rows.with_columns(_label(user).alias("0"), _label(item).alias("1"))
    return FileTable(NAMES, rows.lazy(), _PLACE, grid.native_numbers, grid.may_have_exponents)


def total_cells(cells: FileTable) -> int:
    """How many of the last cells from `read_grid` stood in a row of totals."""
    return int(cells.rows.select(pl.sum("total")).collect().item())


def refuse_repeated_labels(cells: FileTable, events: pl.DataFrame, rows: GridRows) -> None:
    """Two rows or columns under one label may be two users or items, so they are not merged.

    `events` has the `user`, `item` and `filtered` of each of the `cells` from `read_grid`.
    """
    places = cells.rows.select("row", "malformed", column="place").collect()
    kept = places.hstack(events["user", "item", "filtered"]).filter(filtered=False, malformed=False)
    roles = ("user", "item") if rows == "users" else ("item", "user")
    for line, role in zip(("row", "column"), roles, strict=True):
        lines = kept.drop_nulls(role).group_by(role).agg(pl.col(line).unique().sort())[line]
        if repeated := lines.filter(lines.list.len() > 1).to_list():
            first, second, *_ = min(repeated)
            raise SourceError(
                f"{line}s {first:,} and {second:,} have the same label; "
                f"give each {role} its own, or make one {line} of them"
            )


def _label(key: str) -> pl.Expr:
    return pl.when(~pl.col(key).str.contains(f"{ERROR}|^#N/A$")).then(key)


def is_corner(name: str, rows: GridRows | None) -> bool:
    """Whether a column's name, such as `User ID` or `user/film`, says that it holds labels."""
    known = names.USER if rows == "users" else names.ITEM
    return fold(re.split(r"[/\\]", name)[0]) in (*known, "id", "name")


def _filled_cells(grid: FileTable, source: EventSource, guessing: bool) -> pl.DataFrame:
    """Each with its row's label `side` and its column's label `top`."""
    rows = grid.rows.collect()
    places = [
        place
        for place, name in enumerate(grid.names)
        if not is_unnamed(name, place) or as_text(rows[str(place)]).count() or rows.is_empty()
    ]
    if len(places) < 2:
        raise SourceError("a grid needs a column of labels and one of values; check `delimiter`")
    labels = source.user or source.item
    side = places[0] if labels is None else int(grid.locate(labels, ()))
    if labels is None:
        _refuse_values_as_labels(grid.names[side], side, rows[str(side)], source, guessing)
    places.remove(side)
    is_header = (as_text(rows[str(side)]) == grid.names[side]) & ~rows["malformed"]
    if is_header.any() and is_corner(grid.names[side], source.rows):
        raise SourceError(
            f"row {is_header.arg_true()[0] + 1:,} is a second header, with other labels; "
            "save each grid as its own file"
        )
    is_total = pl.col("row") > len(rows) - total_rows(grid, len(rows))
    rows = rows.with_row_index("row", 1).with_columns(side=id_text(rows[str(side)]), total=is_total)
    columns = (
        rows.select(
            "row",
            "side",
            "total",
            "malformed",
            as_text(rows[str(place)]).alias("2"),
            place=pl.lit(place + 1),
            top=pl.lit(None if is_unnamed(name := grid.names[place], place) else name, pl.String),
        )
        # A malformed row is reported even if none of its cells can be found.
        .filter(pl.col("2").is_not_null() | (pl.col("malformed") & (place == places[0])))
        for place in places
    )
    return pl.concat(columns).sort("row", "place")


def _refuse_values_as_labels(
    name: str, place: int, cells: pl.Series, source: EventSource, guessing: bool
) -> None:
    """Numbers under an unfamiliar name may be values. Repeats, gaps or fractions suggest so."""
    if is_corner(name, source.rows):
        return
    text = as_text(cells).drop_nulls()
    text = text.filter(~text.is_in([*UNSEEN, *map(str, source.unseen)]))
    numbers = as_numbers(text.str.replace(",", ".")).drop_nulls()
    if len(numbers) < 0.8 * len(text):
        return
    suit_ids = numbers.filter(numbers == numbers.round()).n_unique() >= 0.8 * len(cells)
    counts_up = len(numbers) >= _SURELY_SORTED and numbers.is_sorted()
    if not suit_ids or (guessing and not counts_up and not is_unnamed(name, place)):
        role = str(source.rows).removesuffix("s")
        raise SourceError(
            f"its first column may hold values and not the {role}s' ids. Name the column of "
            f"labels with --{role} or `{role}`; if there is none, add one"
        )
