"""Which events with no item are ordinary, like page views, and which show a broken export."""

import math
import re

import polars as pl

from twinbeat.sources.base_workspace import BaseWorkspace
from twinbeat.sources.cells import MISSING
from twinbeat.sources.records import MISSING_ID
from twinbeat.sources.table import fold
from twinbeat.warehouse.connection import Connection, connect, run

_MISSING_ID = pl.col("fault").eq_missing(MISSING_ID)
BLANK_ITEM = _MISSING_ID & pl.col("item").is_null()
NO_ITEM = _MISSING_ID & pl.col("item").is_in(MISSING).fill_null(True)
"""The item is blank, or a placeholder."""

LARGE_RISE = 0.25
"""In the share of a type's rows that have a blank item."""
_FEWEST_USUAL = 20
"""Fewer rows than this do not show what is usual."""

_HAS_NONE = re.compile(
    r"page|screen|search|query|log(ged)?(in|on|out|off)|sign(ed)?(in|up|out)|regist|session|scroll"
    r"|identify|engagement|first(visit|open)|app(open|launch)|home|heartbeat|newsletter"
)
_OF_AN_ITEM = re.compile("item|product")
_HAS_ONE = re.compile(
    r"purchas|buy|bought|^order|transaction|^sale|add(ed)?to|^(cart|basket)$|^rat(e|ing)|^return"
    r"|refund|like|wishlist|favou?rite"
)


def needs_no_item(event_type: str | None) -> bool:
    """Whether the name alone says that such events ordinarily have none."""
    name = fold(event_type or "")
    return bool(_HAS_NONE.search(name)) and not (_OF_AN_ITEM.search(name) or _HAS_ONE.search(name))


def ordinary_rows(workspace: BaseWorkspace, source: str | None, rows: pl.DataFrame) -> pl.Series:
    """Which rows have no item, and do not count against their file for it."""
    lost: list[str] = []
    if rows.select(BLANK_ITEM.any()).item():
        with connect(workspace) as db:
            usual = run(db, "screening/usual_blanks", source=source)
        lost = _types_that_lost_items(_count_blanks(rows), usual)
    counted = BLANK_ITEM & pl.col("type").fill_null("").is_in(lost)
    return rows.select(NO_ITEM & ~counted).to_series()


def record_blanks(db: Connection, file: int, rows: pl.DataFrame) -> None:
    """An accepted file adds to what is usual for its source."""
    run(db, "screening/clear_blanks", file=file)
    run(db, "screening/add_blanks", file=file, counts=_count_blanks(rows))


def _count_blanks(rows: pl.DataFrame) -> pl.DataFrame:
    wanted = rows.lazy().filter(~pl.col("filtered")).select("type", blank=BLANK_ITEM)
    return wanted.group_by("type").agg(pl.sum("blank"), rows=pl.len()).collect(engine="streaming")


def _types_that_lost_items(counts: pl.DataFrame, usual: pl.DataFrame) -> list[str]:
    """Untyped rows have the type ""."""
    both = counts.join(usual, "type", "full", nulls_equal=True, coalesce=True).fill_null(0)
    has_items = (pl.col("rows") > pl.col("blank")) | (pl.col("usual_rows") > pl.col("usual_blank"))
    both = both.with_columns(pl.col("type").fill_null(""), has_items=has_items)
    items_are_read = both["has_items"].any()
    lost, new = [], {}
    for kind in both.filter(pl.col("blank") > 0).iter_rows(named=True):
        name = kind["type"]
        if _HAS_ONE.search(fold(name)):
            lost.append(name)
        elif needs_no_item(name) or (name and items_are_read and not kind["has_items"]):
            continue
        elif kind["usual_rows"] < _FEWEST_USUAL:
            new[name] = kind["blank"]
        elif _has_risen(kind["blank"], kind["rows"], kind["usual_blank"] / kind["usual_rows"]):
            lost.append(name)
    return [*lost, *new] if 2 * sum(new.values()) >= counts["rows"].sum() else lost


def _has_risen(blank: int, rows: int, usual_share: float) -> bool:
    """In a small file, the rise must also be more than three standard errors."""
    chance = 3 * math.sqrt(usual_share * (1 - usual_share) / rows)
    return blank / rows - usual_share > max(LARGE_RISE, chance)
