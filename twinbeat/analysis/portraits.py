"""Each cluster's size, typical members, and the members of the other side that set it apart."""

import numpy as np
import polars as pl

from twinbeat.analysis.clustered import OTHER, Clustered, Role

NAMED = 4
MOST_CANDIDATES = 40
LEAST_SUPPORT = 3
PRIOR_CELLS = 5
"""Of no residual, mixed into a mean residual so that one rating cannot set a cluster apart."""


def sizes(clustered: Clustered, role: Role) -> pl.DataFrame:
    total = clustered.everyone[role]["volume"].sum() or 1
    return (
        clustered.members(role)
        .group_by("cluster")
        .agg(
            size=pl.len(),
            share_of_volume=pl.col("volume").sum() / total,
            median_volume=pl.col("volume").median(),
        )
        .sort("cluster")
    )


def typical_members(clustered: Clustered, role: Role) -> pl.DataFrame:
    """Those nearest the cluster's mean profile, among its members with the most cells."""
    members, cluster = clustered.members(role), pl.col("cluster")
    profiles, labels = clustered.profiles(role)[members["position"]], members["cluster"].to_numpy()
    distances = np.zeros(len(members))
    for number in np.unique(labels):
        points = profiles[labels == number]
        distances[labels == number] = np.linalg.norm(points - points.mean(axis=0), axis=1)
    candidates = (pl.len() / 4).clip(NAMED, MOST_CANDIDATES)
    well_known = pl.col("cells").rank("min", descending=True) <= candidates
    return (
        members.with_columns(distance=distances)
        .filter(well_known.over(cluster))
        .sort(cluster, "distance", "id")
        .group_by(cluster, maintain_order=True)
        .head(NAMED)
        .select(cluster, "id", "name")
    )


def distinguishing(clustered: Clustered, role: Role) -> pl.DataFrame:
    """Columns: cluster, id, name, then `residual` for ratings, or else `share` and `lift`."""
    other = OTHER[role]
    scored = (_residuals if clustered.data.kind == "ratings" else _lifts)(clustered, role)
    names = clustered.everyone[other].select("id", "name", pl.col("position").alias(other))
    supported = pl.col("len") >= pl.col("len").max().over("cluster").clip(None, LEAST_SUPPORT)
    return (
        scored.filter(supported, pl.col("score") > 1e-9)
        .join(names, on=other)
        .sort("cluster", "score", "id", descending=[False, True, False])
        .group_by("cluster", maintain_order=True)
        .head(NAMED)
        .select("cluster", "id", "name", pl.col("^(share|lift|residual)$"))
    )


def _lifts(clustered: Clustered, role: Role) -> pl.DataFrame:
    """A column's share p of the cluster's mean mix against its share q of everyone's: p log(p/q).

    Members weigh the same, so that one giant does not speak for its cluster.
    """
    share, other = pl.col("share"), OTHER[role]
    columns = clustered.mixes(role).group_by(other, cluster=f"{role}_cluster")
    totals = columns.agg(pl.len(), share.sum())
    within, overall = share / share.sum().over("cluster"), share.sum().over(other) / share.sum()
    lifts = totals.with_columns(share=within, lift=within / overall)
    return lifts.with_columns(score=(share * pl.col("lift").log()).fill_nan(0))


def _residuals(clustered: Clustered, role: Role) -> pl.DataFrame:
    """How far the cluster's ratings in a column stand above what the two means would give."""
    value = pl.col("value")
    residual = value - value.mean().over("user") - value.mean().over("item") + value.mean()
    return (
        clustered.cells.with_columns(residual)
        .drop_nulls(f"{role}_cluster")
        .group_by(OTHER[role], cluster=f"{role}_cluster")
        .agg(pl.len(), residual=value.mean(), score=value.sum() / (pl.len() + PRIOR_CELLS))
    )
