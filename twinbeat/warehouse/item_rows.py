"""The catalogue: what each file lists now, and the versions that follow from it."""

import polars as pl

from twinbeat.warehouse.connection import Connection, advance_revision, run
from twinbeat.warehouse.id_map import assign_positions, find_positions


def listings_of(rows: pl.DataFrame) -> pl.DataFrame:
    """Of the merged `rows`, those that have a say, with their times in seconds."""
    spoken = rows.filter(pl.col("listed").is_not_null())
    return spoken.with_columns(pl.col(pl.Datetime).dt.epoch("us") / 1e6)


def replace_listings(db: Connection, file: int, rows: pl.DataFrame) -> pl.Series:
    """Make the merged `rows` all that the file lists. Returns the items that are listed."""
    spoken = listings_of(rows)
    found = find_positions(db, "item", spoken["item"])
    listings = spoken.select(
        assign_positions(db, "item", spoken["item"], found),
        "title",
        "created",
        "expires",
        pl.col("attributes").fill_null("{}"),
        "listed",
    ).filter(pl.col("item").is_last_distinct())
    held = find_positions(db, "item", rows.filter(pl.col("listed").is_null())["item"]).to_frame()
    kept = run(db, "catalogue/held", file=file, held=held).join(listings, on="item", how="anti")
    run(db, "catalogue/clear", files=[file])
    run(db, "catalogue/list", file=file, incoming=listings)
    run(db, "catalogue/list", file=file, incoming=kept)
    return listings.filter("listed")["item"]


def add_versions(db: Connection, withdraw: bool) -> pl.Series:
    """Bring the versions up to date with the listings. Returns the items that changed."""
    changed = run(db, "catalogue/add_versions", withdraw=withdraw)["item"]
    if len(changed):
        advance_revision(db)
    return changed
