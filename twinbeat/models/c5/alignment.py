"""Renumbering the clusters of a fit, so that they carry the numbers of the last fit's."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from twinbeat.core.rows import UNKNOWN, Doubles, Positions, look_up
from twinbeat.models.c5.c5_state import FittedC5


def matching(clusters: Positions, count: int, previous: Positions) -> Positions:
    """The new number of each of `count` clusters, such that the most members keep their number.

    Numbers stay below `count`, so the heir of a cluster with a higher one takes a free number.
    """
    before = look_up(previous, np.arange(len(clusters)), UNKNOWN)
    both = (clusters >= 0) & (before >= 0) & (before < count)
    overlaps = np.bincount(clusters[both] * count + before[both], minlength=count**2)
    numbers = linear_sum_assignment(overlaps.reshape(count, count), maximize=True)[1]
    return numbers.astype(np.int32)


def aligned(fitted: FittedC5, previous: FittedC5) -> FittedC5:
    """The other restarts' clusters are never shown, and keep their numbers."""
    users = matching(fitted.user_clusters, fitted.block_means.shape[0], previous.user_clusters)
    items = matching(fitted.item_clusters, fitted.block_means.shape[1], previous.item_clusters)

    def renumbered(table: Doubles) -> Doubles:
        """A table may end in the transitional clusters, which stay last."""
        for axis, numbers in enumerate((users, items)):
            order = np.append(np.argsort(numbers), len(numbers))
            table = table.take(order[: table.shape[axis]], axis)
        return table

    shrinkage = fitted.shrinkage
    return fitted._replace(
        user_clusters=look_up(users, fitted.user_clusters, UNKNOWN),
        item_clusters=look_up(items, fitted.item_clusters, UNKNOWN),
        block_means=renumbered(fitted.block_means),
        shrinkage=shrinkage and shrinkage._replace(interactions=renumbered(shrinkage.interactions)),
    )
