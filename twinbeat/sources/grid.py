"""A grid of users by items, as a table with one row for each cell that is filled."""

from pathlib import Path

import polars as pl

from twinbeat.errors import SourceError
from twinbeat.schema import Kind
from twinbeat.sources.cells import MISSING, as_numbers, as_text, id_text
from twinbeat.sources.formats import read_table
from twinbeat.sources.settings import Column, EventSource
from twinbeat.sources.table import Table, is_unnamed

NAMES = ["user", "item", "value"]
UNSEEN = ["?", "\u2013", "\u2014", *MISSING]

_PLACE = pl.format(
    "row {} ({}), column {} ({}): {}",
    *(pl.col(part).cast(pl.String).fill_null("") for part in ("row", "side", "place", "top", "2")),
)


def read_grid(file: Path, source: EventSource, kind: Kind) -> Table:
    """The columns are `NAMES`, in reading order. A count or click of 0 is no event."""
    grid = read_table(file, source, ())
    if not grid.names:
        return grid
    cells = _filled_cells(grid, source.user or source.item)
    marks = pl.Series([*UNSEEN, *map(str, source.unseen), *([] if kind == "ratings" else ["0"])])
    numbers = as_numbers(cells["2"], source.decimal, grid.native_numbers)
    unseen = cells["2"].is_in(marks.implode()) | numbers.is_in(as_numbers(marks).implode())
    user, item = ("side", "top") if source.rows == "users" else ("top", "side")
    rows = cells.filter(pl.col("malformed") | ~unseen.fill_null(False))
    rows = rows.with_columns(pl.col(user).alias("0"), pl.col(item).alias("1"))
    return Table(NAMES, rows.lazy(), _PLACE, grid.native_numbers)


def _filled_cells(grid: Table, labels: Column | None) -> pl.DataFrame:
    """Each with its row's label `side` and its column's label `top`."""
    rows = grid.rows.collect()
    places = [
        place
        for place, name in enumerate(grid.names)
        if not is_unnamed(name, place) or as_text(rows[str(place)]).count() or rows.is_empty()
    ]
    if len(places) < 2:
        raise SourceError("a grid needs a column of labels and one of values; check `delimiter`")
    side = places[0] if labels is None else int(grid.locate(labels, ()))
    places.remove(side)
    rows = rows.with_row_index("row", 1).with_columns(side=id_text(rows[str(side)]))
    columns = (
        rows.select(
            "row",
            "side",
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
