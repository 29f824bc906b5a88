"""The table that the ranker reads: a row for each candidate."""

from __future__ import annotations

import numpy as np

from twinbeat.blending.facts import Fact
from twinbeat.blending.forest import MISSING
from twinbeat.kernels import kernel, vector_kernel
from twinbeat.query import Anchors, Query
from twinbeat.rows import Floats, Offsets, Rows, look_up

NEWEST = 10
PER_ADVISER = 4
"""An adviser's columns come first: its score, its reciprocal rank, its standard score, and the
logarithm of its ratio to the best."""
RANK_COLUMN = 1
LEAST_RATIO = 1e-3
RANK_OFFSET = 10.0


def feature_table(query: Query, pool: Rows, scores: list[Floats], facts: Floats) -> Floats:
    """`scores` has each adviser's score for every entry of the pool."""
    item = look_up(facts, pool.columns, np.nan)
    taste = _mean_facts(query.cells, facts)[pool.owners]
    columns = [*(_standing(pool.starts, opinion) for opinion in scores), item, taste, item - taste]
    if not isinstance(query, Anchors):
        last = np.maximum(query.cells.starts[1:] - 1, 0)
        idle = look_up(query.ages, last, np.nan)[pool.owners, None]
        length = query.cells.lengths.astype(np.float32)[pool.owners, None]
        columns += [length, idle, item[:, Fact.DAYS_SINCE_FIRST : Fact.MEAN_VALUE] - idle]
    table: Floats = np.hstack(columns)
    np.fmax(table, MISSING, out=table)
    return table


def linear_design(table: Floats, advisers: int) -> Floats:
    """The advisers' and the item's columns with gaps as zeros, and then a flag for each gap."""
    width = PER_ADVISER * advisers + len(Fact)
    gaps = table[:, :width] == MISSING
    flags = gaps[:, [*range(0, PER_ADVISER * advisers, PER_ADVISER), width - 1]]
    return np.hstack([np.where(gaps, np.float32(0), table[:, :width]), flags], dtype=np.float32)


def design_columns(adviser: int, advisers: int) -> list[int]:
    """The columns of `linear_design` that come from one adviser."""
    first = PER_ADVISER * adviser
    return [*range(first, first + PER_ADVISER), PER_ADVISER * advisers + len(Fact) + adviser]


@vector_kernel
def _standing(starts: Offsets, scores: Floats) -> Floats:
    """Each score, and how it stands among those of its row. NaN stays NaN."""
    table = np.full((len(scores), PER_ADVISER), np.nan, np.float32)
    for row in range(len(starts) - 1):
        rivals = scores[starts[row] : starts[row + 1]]
        count, total, squares, best = 0, 0.0, 0.0, 1e-20
        for score in rivals:
            if not np.isnan(score):
                count, total, squares = count + 1, total + score, squares + np.float64(score) ** 2
                best = max(best, score)
        mean = total / max(count, 1)
        spread = np.sqrt(max(squares / max(count, 1) - mean**2, 1e-20))
        for entry in range(starts[row], starts[row + 1]):
            score = scores[entry]
            if not np.isnan(score):
                above = 0
                for rival in range(len(rivals)):
                    above += rivals[rival] > score
                table[entry, 0] = score
                table[entry, RANK_COLUMN] = RANK_OFFSET / (RANK_OFFSET + above)
                table[entry, 2] = (score - mean) / spread
                table[entry, 3] = np.log(np.float32(max(score / best, LEAST_RATIO)))
    return table


@kernel
def _mean_facts(cells: Rows, facts: Floats) -> Floats:
    """Over the newest items of each row that have had events; NaN if there is none."""
    means = np.zeros((len(cells.starts) - 1, facts.shape[1]), np.float32)
    for row in range(len(means)):
        count, end = 0, cells.starts[row + 1]
        for entry in range(max(cells.starts[row], end - NEWEST), end):
            item = cells.columns[entry]
            if 0 <= item < len(facts) and facts[item, 0] > 0:
                count += 1
                for fact in range(facts.shape[1]):
                    means[row, fact] += facts[item, fact]
        for fact in range(facts.shape[1]):
            means[row, fact] /= np.float32(count)
    return means
