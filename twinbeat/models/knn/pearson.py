"""Shrunk Pearson correlation between columns, over the rows that hold both."""

import numpy as np

from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Mask, Rows
from twinbeat.core.scratch import SLOTS
from twinbeat.models.knn.cosine import SHARDS
from twinbeat.models.knn.user_search import Measure, Members, nearest


def correlated_columns(
    rows: Rows, wanted: Mask, count: int, shrinkage: float, min_support: int
) -> Rows:
    """As `nearest_columns`, by correlation."""
    width = len(wanted)
    probes = transpose(rows.where(wanted[rows.columns]), width)
    members = Members(rows, np.zeros(width), np.zeros(width))
    measure = Measure(True, False, float(shrinkage), min_support, max_reads=len(rows.columns))

    def search(shard: slice) -> Rows:
        own = np.arange(shard.start, shard.stop, dtype=np.int32)
        slots = SLOTS.zeros(width)
        return nearest(members, probes.take(own), own, measure, min(count, width), slots)

    return Rows.stack(in_threads(search, spans(width, width // SHARDS + 1) or [slice(0, 0)]))
