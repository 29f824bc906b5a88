"""Nearest profiles within a cluster.

A row's profile is its level in each cluster of the other side, so one distance measures both the
shape of the profile and its scale.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import UNKNOWN, Floats, Positions, Rows, grown, look_up
from twinbeat.models.c5.placement import Placement, tally_table
from twinbeat.models.c5.statistics import terms

LARGEST_COHORT = 4096
"""A larger cluster is halved until its parts fit, which keeps a search of every row linear."""
PROFILE_BITS = 20
BATCH = 128


def profiles_of(placement: Placement, cells: Rows, reach: float = 0.0) -> Floats:
    """Each row's mean residual by column cluster, plus its own mean.

    One cell of the block's interaction is mixed in, which also fills the gaps. Column clusters
    weigh by their share of the cells. In a whole matrix the profile is the root of the counts.
    `reach` is the largest size of a number in the profiles that these are to join.
    """
    rows, columns, blocks = placement.rows, placement.columns, placement.blocks
    tallied = terms(cells, rows.means, columns.means, blocks.mean, placement.whole)
    counts, sums = np.moveaxis(tally_table(tallied, columns)[:, :-1], -1, 0)
    if placement.whole:
        profiles = np.sqrt(counts)
    else:
        shapes = (sums + placement.interactions[rows.clusters, :-1]) / (counts + 1)
        shares = blocks.counts.sum(axis=0)[:-1] / max(blocks.counts.sum(), 1)
        profiles = (shapes + (rows.means - blocks.mean)[:, None]) * np.sqrt(shares)
    # On this grid distances are exact, so ties fall the same way in a batch of any size.
    step = 2.0 ** (np.frexp(np.abs(profiles).max(initial=reach))[1] - PROFILE_BITS)
    return np.ascontiguousarray(np.rint(profiles / step) * step, np.float32)


class Cohorts(NamedTuple):
    profiles: Floats
    cohort: Positions
    """For each row; UNKNOWN while it is transitional."""

    @staticmethod
    def of(placement: Placement, cells: Rows) -> "Cohorts":
        profiles, rows = profiles_of(placement, cells), placement.rows
        cohort = np.full(cells.height, UNKNOWN, np.int32)
        pending = [np.flatnonzero(rows.clusters == number) for number in range(len(rows.sizes) - 1)]
        while pending:
            members = pending.pop()
            if len(members) <= LARGEST_COHORT:
                cohort[members] = members[:1]
                continue
            points = profiles[members]
            order = np.argsort(points[:, points.var(axis=0).argmax()], kind="stable")
            pending += np.array_split(members[order], 2)
        return Cohorts(profiles, cohort)

    def joined_by(
        self, rows: Positions, placement: Placement, cells: Rows, clusters: Positions
    ) -> "Cohorts":
        """Each of the placement's rows joins the cohort whose founder is nearest in its cluster."""
        own, cohort = placement.rows.clusters, grown(self.cohort, len(clusters), UNKNOWN)
        joining = np.flatnonzero(own < len(placement.rows.sizes) - 1)
        if not len(joining):
            return self
        profiles = grown(self.profiles, len(clusters), 0)
        profiles[rows] = profiles_of(placement, cells, max(profiles.max(), -profiles.min()))
        founders = np.flatnonzero(cohort == np.arange(len(cohort)))
        for cluster in np.unique(own[joining]):
            members, theirs = rows[own == cluster], founders[clusters[founders] == cluster]
            theirs = theirs if len(theirs) else members[:1]
            gaps = np.square(profiles[members, None] - profiles[theirs]).sum(axis=2)
            cohort[members] = theirs[gaps.argmin(axis=1)]
        return Cohorts(profiles, cohort)

    def nearest(self, anchors: Positions, depth: int) -> Rows:
        """The `depth` nearest other members of each anchor's cohort."""
        cohorts = look_up(self.cohort, anchors, UNKNOWN)
        found = np.full((len(anchors), min(depth + 1, LARGEST_COHORT)), UNKNOWN, np.int32)
        scores = np.zeros(found.shape, np.float32)
        for cohort in np.unique(cohorts[cohorts != UNKNOWN]):
            members = np.flatnonzero(self.cohort == cohort)
            points = self.profiles[members].astype(np.float64)
            norms = np.square(points).sum(axis=1)
            asking = np.flatnonzero(cohorts == cohort)
            count = min(found.shape[1], len(members))
            for start, stop in pairwise([*range(0, len(asking), BATCH), len(asking)]):
                batch = asking[start:stop]
                own = np.searchsorted(members, anchors[batch])
                gaps = (-2 * points[own]) @ points.T
                gaps += norms
                best = np.argpartition(gaps, count - 1, axis=1)[:, :count]
                squares = np.take_along_axis(gaps, best, axis=1) + norms[own, None]
                found[batch, :count] = np.where(best == own[:, None], UNKNOWN, members[best])
                scores[batch, :count] = 1 / (1 + np.sqrt(squares))
        return Rows.of_table(found, scores)

    def closeness(self, anchors: Positions, others: Positions) -> Floats:
        """1 / (1 + distance) for each pair, and NaN unless they are two members of one cohort."""
        cohorts = look_up(self.cohort, anchors, UNKNOWN)
        together = cohorts == look_up(self.cohort, others, UNKNOWN)
        together &= (cohorts != UNKNOWN) & (anchors != others)
        gaps = self.profiles[anchors[together]].astype(np.float64) - self.profiles[others[together]]
        scores = np.full(len(anchors), np.nan, np.float32)
        scores[together] = 1 / (1 + np.sqrt(np.square(gaps).sum(axis=1)))
        return scores
