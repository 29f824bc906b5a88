"""The day of the week on which each item comes out."""

import polars as pl

from twinbeat.analysis.findings import Records
from twinbeat.core.errors import SettingsError
from twinbeat.sources.table import fold, listing

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
USUAL_NAMES = ("weekday", "releaseweekday", "releaseday", "dayofweek", "episodedates")
NEAREST = 20
_SPELLINGS = {f"{day}s"[:length].lower(): day for day in DAYS for length in range(3, 11)}


def weekday_column(columns: list[str], named: str | None) -> str | None:
    if named is None:
        folded = {fold(column): column for column in columns}
        return next((folded[name] for name in USUAL_NAMES if name in folded), None)
    if named not in columns:
        raise SettingsError(
            f"`analysis.weekday` is {named!r}, which is not in the `columns` of [[items]]. "
            f"Those are: {listing(columns) or 'none'}."
        )
    return named


def usual_weekdays(column: pl.Series) -> pl.Series:
    """From English day names or ISO dates. Of several, the commonest; of equals, the earliest.

    Numbers are not read: 1 is Monday to some and Sunday to others.
    """
    long = pl.DataFrame({"text": column}).with_row_index()
    long = long.explode("text", empty_as_null=True) if column.dtype == pl.List else long
    text, day = pl.col("text").cast(pl.String).str.strip_chars(" ."), pl.col("day")
    named = text.str.to_lowercase().replace_strict(_SPELLINGS, default=None)
    dated = text.str.head(10).str.to_date("%Y-%m-%d", strict=False).dt.to_string("%A")
    days = long.with_columns(day=pl.coalesce(named, dated).cast(pl.Enum(DAYS)))
    ranked = days.sort(day.count().over("index", "day"), day, descending=[True, False])
    return ranked.unique("index", keep="first").sort("index")["day"].cast(pl.String)


def release_days(members: pl.DataFrame) -> Records:
    """How many of each cluster's members come out on each day."""
    day = pl.col("weekday")
    return (
        members.drop_nulls("weekday")
        .group_by("cluster")
        .agg((day == name).sum().alias(name) for name in DAYS)
        .sort("cluster")
        .to_dicts()
    )


def week(item: pl.DataFrame, neighbours: pl.DataFrame) -> Records:
    """The item on its own day, and the nearest neighbour on each of the others."""
    firsts = pl.concat([item, neighbours], how="diagonal").unique("weekday", keep="first")
    days = pl.DataFrame({"weekday": DAYS}).join(
        firsts, on="weekday", how="left", maintain_order="left"
    )
    return days.select("weekday", "id", "name", "closeness").to_dicts()


def crowding(neighbours: pl.DataFrame, members: pl.DataFrame) -> Records:
    """The days of the nearest neighbours, beside the days of the cohort and of all items."""
    cohort, everyone = neighbours["weekday"].drop_nulls(), members["weekday"].drop_nulls()
    if cohort.is_empty():
        return []
    return [
        {
            "weekday": day,
            "nearest": int((cohort.head(NEAREST) == day).sum()),
            "share_of_cohort": (cohort == day).mean(),
            "share_of_all_items": (everyone == day).mean(),
        }
        for day in DAYS
    ]
