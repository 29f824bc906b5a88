"""The matrix reordered by cluster and binned, so that its size does not follow the log's."""

import numpy as np

from twinbeat.analysis.clustered import Clustered, Role
from twinbeat.analysis.findings import HeatMap
from twinbeat.core.rows import UNKNOWN, Offsets

MOST_BINS: dict[Role, int] = {"user": 160, "item": 300}


def reordered(clustered: Clustered) -> HeatMap:
    """Each bin's mean value, or for clicks the share of its cells that are filled. Empty is NaN."""
    cells = clustered.cells.drop_nulls(["user_cluster", "item_cluster"])
    rows, heights, user_edges = _bins(clustered, "user")
    columns, widths, item_edges = _bins(clustered, "item")
    areas = np.outer(heights, widths)
    slots = rows[cells["user"]] * len(widths) + columns[cells["item"]]
    counts = np.bincount(slots, minlength=areas.size)
    sums = np.bincount(slots, cells["value"].to_numpy(), areas.size)
    divisors = areas.ravel() if clustered.data.kind == "clicks" else counts
    means = np.divide(sums, divisors, out=np.full(areas.size, np.nan), where=counts > 0)
    return HeatMap(means.reshape(areas.shape), user_edges, item_edges)


def _bins(clustered: Clustered, role: Role) -> tuple[Offsets, Offsets, list[int]]:
    """Each position's bin, each bin's size, and the clusters' edges. The largest members lead."""
    members = clustered.members(role).sort("cluster", "volume", descending=[False, True])
    bins = np.arange(len(members)) * min(len(members), MOST_BINS[role]) // max(len(members), 1)
    by_position = np.full(len(clustered.everyone[role]), UNKNOWN)
    by_position[members["position"]] = bins
    edges = np.searchsorted(members["cluster"].to_numpy(), np.arange(clustered.count(role) + 1))
    return by_position, np.bincount(bins), edges.tolist()
