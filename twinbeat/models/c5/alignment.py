"""Renumbering the clusters of a fit, so that they carry the numbers of the last fit's."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from twinbeat.core.rows import UNKNOWN, Arrays, Positions, look_up


def matching(clusters: Positions, count: int, previous: Positions) -> Positions:
    """The new number of each of `count` clusters, such that the most members keep their number.

    Numbers stay below `count`, so the heir of a cluster with a higher one takes a free number.
    """
    before = look_up(previous, np.arange(len(clusters)), UNKNOWN)
    both = (clusters >= 0) & (before >= 0) & (before < count)
    overlaps = np.bincount(clusters[both] * count + before[both], minlength=count**2)
    numbers = linear_sum_assignment(overlaps.reshape(count, count), maximize=True)[1]
    return numbers.astype(np.int32)


def aligned(fitted: Arrays, previous: Arrays) -> Arrays:
    """The other restarts' clusters are never shown, and keep their numbers."""
    arrays = dict(fitted)
    for axis, name in enumerate(("user_clusters", "item_clusters")):
        numbers = matching(fitted[name], fitted["block_means"].shape[axis], previous[name])
        arrays[name] = look_up(numbers, fitted[name], UNKNOWN)
        order = np.append(np.argsort(numbers), len(numbers))
        for table in {"block_means", "interactions"} & arrays.keys():
            arrays[table] = arrays[table].take(order[: arrays[table].shape[axis]], axis)
    return arrays
