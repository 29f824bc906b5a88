"""One item among the others of its cluster."""

import numpy as np
import polars as pl

from twinbeat.analysis import weekdays
from twinbeat.analysis.clustered import Clustered
from twinbeat.analysis.findings import Cohort
from twinbeat.core.errors import NotFoundError
from twinbeat.models.c5.cohorts import LARGEST_COHORT

LISTED = 10


def find_item(clustered: Clustered, item: str) -> int:
    position = clustered.item_ids.index_of(item)
    if position is None:
        raise NotFoundError(f"Item {item!r} not found. Ids are matched exactly; a title is no id.")
    return position


def cohort_of(clustered: Clustered, position: int, days: pl.Series) -> Cohort:
    """`days` holds each item's weekday, or null."""
    items = clustered.everyone["item"].with_columns(weekday=days)
    name, volume, cluster = items.select("name", "volume", "cluster").row(position)
    if cluster is None:
        return Cohort(item=name, volume=volume)
    neighbours = _neighbours(clustered, position).join(items, on="position")
    neighbours = neighbours.sort("closeness", "id", descending=[True, False])
    crowding = weekdays.crowding(neighbours, items)
    listed = neighbours.select("id", "name", "closeness", "volume", "weekday").head(LISTED)
    return Cohort(
        item=name,
        volume=volume,
        cluster=cluster,
        size=int((items["cluster"] == cluster).sum()),
        neighbours=listed.to_dicts(),
        mix=mix(clustered, position, "user_cluster").to_dicts(),
        week=weekdays.week(items[position], neighbours) if crowding else [],
        crowding=crowding,
    )


def mix(clustered: Clustered, position: int, by: str) -> pl.DataFrame:
    """The item's volume by user or user cluster, and the mean mix of the rest of its cluster."""
    cluster = clustered.everyone["item"]["cluster"][position]
    cells = clustered.mixes("item").filter(item_cluster=cluster)
    share, own = pl.col("share"), pl.col("item") == position
    others = max(cells["item"].n_unique() - 1, 1)
    figures = {
        "share_of_item": share.filter(own).sum(),
        "share_of_cohort": share.filter(~own).sum() / others,
    }
    if clustered.data.kind == "ratings":
        figures["item_rating"] = pl.col("value").filter(own).mean()
        figures["cohort_rating"] = pl.col("value").filter(~own).mean()
    shares = cells.group_by(by).agg(**figures)
    return shares.sort("share_of_item", "share_of_cohort", by, descending=[True, True, False])


def mix_by_user(clustered: Clustered, position: int) -> pl.DataFrame:
    shares = mix(clustered, position, "user")
    return shares.with_columns(user=clustered.user_ids.gather(shares["user"]))


def _neighbours(clustered: Clustered, position: int) -> pl.DataFrame:
    """Withdrawn items are left out."""
    cohorts, data = clustered.model.placed.cohorts, clustered.data
    nearest = cohorts.nearest(np.array([position], np.int32), LARGEST_COHORT)
    listed = data.catalogue.column("listed", data.n_items).fill_null(True).gather(nearest.columns)
    return pl.DataFrame({"position": nearest.columns, "closeness": nearest.values}).filter(listed)
