"""An index puts vectors that point the same way in one list, by spherical k-means."""

from math import isqrt
from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import in_threads, spans, vector_kernel
from twinbeat.core.row_arithmetic import add
from twinbeat.core.rows import Floats, Offsets, Positions
from twinbeat.core.threads import one_blas_thread

TRAINING_POINTS_A_LIST = 32
ITERATIONS = 5
SHARD = 2048
LEAST_SPREAD = 0.05
"""Vectors that are placed later may lie further from a centroid than the sample did."""


class Index(NamedTuple):
    centroids: Floats
    """Of length 1. With none, all vectors are in one list, and searches are exact."""
    spreads: Floats
    """For each list, the typical sine of the angle between its vectors and its centroid."""
    size: int
    """How many vectors it was made for."""

    @staticmethod
    def none(width: int) -> "Index":
        return Index(np.zeros((0, width), np.float32), np.zeros(0, np.float32), 0)

    @staticmethod
    def of(vectors: Floats, lengths: Floats, seed: int) -> "Index":
        """√n lists. Long vectors win most searches, so they are the likelier to be learnt from."""
        rows = np.flatnonzero((lengths > 0) & np.isfinite(lengths))
        rng, lists = np.random.default_rng(seed), isqrt(len(rows))
        lots = rng.exponential(size=len(rows)) / np.square(lengths[rows], dtype=np.float64)
        chosen = rows[np.argsort(lots)[: TRAINING_POINTS_A_LIST * lists]]
        points = vectors[chosen] / lengths[chosen, None]
        centroids = points[rng.choice(len(points), lists, replace=False)]
        for _ in range(ITERATIONS):
            nearest = _nearest(centroids, points, np.arange(len(points)))
            sums = _sums(points, nearest, lists)
            sizes = np.linalg.norm(sums, axis=1)
            centroids[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
        # The mean cosine of a list's points is the length of their mean. A centroid flatters its
        # own few points, so each list also counts one point of the average list.
        cosines = (sizes + sizes.sum() / len(points)) / (np.bincount(nearest, minlength=lists) + 1)
        spreads = np.sqrt(np.maximum(1 - cosines**2, LEAST_SPREAD**2))
        return Index(centroids, spreads.astype(np.float32), len(rows))

    @property
    def lists(self) -> int:
        return max(len(self.centroids), 1)

    def lists_of(self, vectors: Floats, rows: Offsets) -> Positions:
        if not self.size or not len(rows):
            return np.zeros(len(rows), np.int32)
        return _nearest(self.centroids, vectors, rows)


def _nearest(centroids: Floats, vectors: Floats, rows: Offsets) -> Positions:
    def nearest(shard: slice) -> Offsets:
        with np.errstate(invalid="ignore", over="ignore"):
            return np.asarray((vectors[rows[shard]] @ centroids.T).argmax(axis=1))

    with one_blas_thread():
        return np.concatenate(in_threads(nearest, spans(len(rows), SHARD)), dtype=np.int32)


@vector_kernel
def _sums(points: Floats, lists: Positions, height: int) -> Floats:
    """sums[l] = Σ points[p], over the points p of list l"""
    sums = np.zeros((height, points.shape[1]), np.float32)
    for point, own in enumerate(lists):
        add(sums, own, points, point, np.float32(1))
    return sums
