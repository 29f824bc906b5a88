"""How far two groupings agree: the clusters against a column, or against another seed's."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from twinbeat.analysis.clustered import VOLUME_NAMES, Role
from twinbeat.analysis.findings import Records
from twinbeat.core.rows import Positions

BINS = 10


def adjusted_rand(one: pl.Series, other: pl.Series) -> float | None:
    """(together in both - expected) / (mean together - expected), over all pairs.

    Hubert and Arabie (1985). Nulls are left out. None if either side is one group, or has no
    group of two, since there is then nothing to compare.
    """
    labels = pl.DataFrame({"one": one, "other": other}).drop_nulls()

    def together(*columns: str) -> int:
        sizes = labels.group_by(columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1)).sum()) // 2

    first, second, pairs = together("one"), together("other"), len(labels) * (len(labels) - 1) // 2
    if not (0 < first < pairs and 0 < second < pairs):
        return None
    expected = first * second / pairs
    return (together("one", "other") - expected) / ((first + second) / 2 - expected)


def groups_of(column: pl.Series, column_type: str) -> tuple[str, pl.Series] | None:
    """How a column is cut into groups, and the groups. Vectors and images have none."""
    if column_type == "tags":
        return "commonest tag", commonest_tags(column)
    if column_type in ("vector", "image"):
        return None
    if column.dtype.is_numeric() and column.drop_nulls().n_unique() > BINS:
        return "deciles", (column.rank("min").cast(pl.Int64) - 1) * BINS // column.count()
    return "value", column


def commonest_tags(tags: pl.Series) -> pl.Series:
    """Of each row's tags, the one that most rows have; the first in the alphabet among equals."""
    tag = pl.col("tag")
    long = pl.DataFrame({"tag": tags}).with_row_index().explode("tag", empty_as_null=True)
    ranked = long.sort(tag.count().over("tag"), tag, descending=[True, False])
    return ranked.unique("index", keep="first").sort("index")["tag"]


def tracks(
    role: Role, everyone: pl.DataFrame, attributes: pl.DataFrame, types: Mapping[str, str]
) -> Records:
    """The clusters against volume and against each attribute, the closest first."""
    clustered = everyone["cluster"].is_not_null()
    volume = everyone["volume"].alias(VOLUME_NAMES[role])
    columns = [(volume, "number"), *((column, types[column.name]) for column in attributes)]
    records: Records = []
    for column, column_type in columns:
        if not (cut := groups_of(column.filter(clustered), column_type)):
            continue
        how, groups = cut
        distinct, known = groups.drop_nulls().n_unique(), groups.count()
        index = adjusted_rand(everyone["cluster"].filter(clustered), groups)
        if index is not None and (column_type != "text" or distinct <= known / 2):
            records.append(
                {"clusters_of": f"{role}s", "against": column.name, "adjusted_rand": index}
                | {"grouped_by": how, "groups": distinct, "compared": known}
            )
    return sorted(records, key=lambda record: -record["adjusted_rand"])


def mean_agreement(refits: Sequence[Positions]) -> float | None:
    indices = [adjusted_rand(pl.Series(a), pl.Series(b)) for a, b in combinations(refits, 2)]
    known = [index for index in indices if index is not None]
    return float(np.mean(known)) if known else None


def recoveries(clusters: pl.Series, refits: Sequence[Positions]) -> pl.DataFrame:
    """Each cluster's `stability`: its Jaccard index with its best match, averaged over the refits.

    Hennig (2007).
    """
    both = pl.col("len")
    either = both.sum().over("cluster") + both.sum().over("refit") - both
    matches = (
        pl.DataFrame({"cluster": clusters, "refit": refit})
        .group_by("cluster", "refit")
        .len()
        .with_columns(stability=both / either)
        .group_by("cluster")
        .agg(pl.col("stability").max())
        for refit in refits
    )
    return pl.concat(matches).group_by("cluster").mean()
