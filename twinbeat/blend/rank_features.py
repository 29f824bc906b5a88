"""The table that the ranker reads: a row for each candidate."""

from __future__ import annotations

import numpy as np

from twinbeat.blend.forest import MISSING
from twinbeat.blend.item_facts import Fact
from twinbeat.core.kernels import kernel, vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch_entry
from twinbeat.core.rows import Floats, Offsets, Rows
from twinbeat.data.query import Query

NEWEST = 10
FACTS = len(Fact)
FIRST_AGE, AGE_COUNT = int(Fact.DAYS_SINCE_FIRST), Fact.MEAN_VALUE - Fact.DAYS_SINCE_FIRST
PER_MEMBER = 4
"""A member's columns come first: its score, its reciprocal rank, its standard score, and the
logarithm of its ratio to the best."""
RANK_COLUMN = 1
LEAST_RATIO = 1e-3
RANK_OFFSET = 10.0


def feature_table(query: Query, pool: Rows, scores: list[Floats], facts: Floats) -> Floats:
    """`scores` has each member's score for every entry of the pool."""
    first, of_users, cells = PER_MEMBER * len(scores), query.anchors is None, query.cells
    width = first + 3 * FACTS + of_users * (2 + AGE_COUNT)
    table = np.empty((len(pool.columns), width), np.float32)
    _standing(pool.starts, np.array(scores, np.float32).reshape(len(scores), len(table)), table)
    reach = len(cells.columns) if of_users and not query.histories.ordered else NEWEST
    _compare(pool, facts, _mean_facts(cells, facts, reach), table, first)
    if of_users:
        _describe_users(pool.starts, cells.starts, query.histories.ages, table, first)
    np.fmax(table, MISSING, out=table)
    return table


@kernel
def linear_design(table: Floats, members: int) -> Floats:
    """The members' and the item's columns with gaps as zeros, and then a flag for each gap."""
    width = PER_MEMBER * members + FACTS
    design = np.empty((len(table), width + members + 1), np.float32)
    for row in range(len(table)):
        for column in range(width):
            design[row, column] = 0 if table[row, column] == MISSING else table[row, column]
        for member in range(members):
            design[row, width + member] = table[row, PER_MEMBER * member] == MISSING
        design[row, width + members] = table[row, width - 1] == MISSING
    return design


def design_columns(member: int, members: int) -> list[int]:
    """The columns of `linear_design` that come from one member."""
    first = PER_MEMBER * member
    return [*range(first, first + PER_MEMBER), PER_MEMBER * members + FACTS + member]


@vector_kernel
def _standing(starts: Offsets, scores: Floats, table: Floats) -> None:
    """Each member's score, and how it stands among those of its row. NaN stays NaN."""
    for row in range(len(starts) - 1):
        for member in range(len(scores)):
            rivals = scores[member, starts[row] : starts[row + 1]]
            count, total, squares, best = 0, 0.0, 0.0, 1e-20
            for score in rivals:
                if not np.isnan(score):
                    count, total = count + 1, total + score
                    squares, best = squares + np.float64(score) ** 2, max(best, score)
            mean = total / max(count, 1)
            spread = np.sqrt(max(squares / max(count, 1) - mean**2, 1e-20))
            for place, score in enumerate(rivals):
                entry, first = starts[row] + place, PER_MEMBER * member
                if np.isnan(score):
                    for column in range(PER_MEMBER):
                        table[entry, first + column] = score
                    continue
                above = np.int32(0)
                for rival in range(len(rivals)):
                    above = np.int32(above + (rivals[rival] > score))
                table[entry, first] = score
                table[entry, first + RANK_COLUMN] = RANK_OFFSET / (RANK_OFFSET + above)
                table[entry, first + 2] = (score - mean) / spread
                table[entry, first + 3] = np.log(np.float32(max(score / best, LEAST_RATIO)))


@kernel
def _compare(pool: Rows, facts: Floats, tastes: Floats, table: Floats, first: int) -> None:
    """From the column `first` on: the item's facts, those of its row's taste, and the gaps."""
    for row in range(len(tastes)):
        for entry in range(pool.starts[row], pool.starts[row + 1]):
            item = pool.columns[entry]
            prefetch_entry(facts, FACTS * pool.columns[min(entry + AHEAD, len(table) - 1)])
            for fact in range(FACTS):
                own = facts[item, fact] if 0 <= item < len(facts) else np.float32(np.nan)
                table[entry, first + fact] = own
                table[entry, first + FACTS + fact] = tastes[row, fact]
                table[entry, first + 2 * FACTS + fact] = own - tastes[row, fact]


@kernel
def _describe_users(
    starts: Offsets, histories: Offsets, ages: Floats, table: Floats, first: int
) -> None:
    """The last columns: the history's length, its idle days, and the item's ages less those."""
    own = first + 3 * FACTS
    for row in range(len(starts) - 1):
        length = histories[row + 1] - histories[row]
        idle = ages[histories[row + 1] - 1] if length else np.float32(np.nan)
        for entry in range(starts[row], starts[row + 1]):
            table[entry, own], table[entry, own + 1] = length, idle
            for age in range(AGE_COUNT):
                table[entry, own + 2 + age] = table[entry, first + FIRST_AGE + age] - idle


@kernel
def _mean_facts(cells: Rows, facts: Floats, newest: int) -> Floats:
    """Over the `newest` items of each row that have had events; NaN if there is none."""
    means = np.zeros((len(cells.starts) - 1, facts.shape[1]), np.float32)
    for row in range(len(means)):
        count, end = 0, cells.starts[row + 1]
        for entry in range(max(cells.starts[row], end - newest), end):
            item = cells.columns[entry]
            if 0 <= item < len(facts) and facts[item, 0] > 0:
                count += 1
                for fact in range(facts.shape[1]):
                    means[row, fact] += facts[item, fact]
        for fact in range(facts.shape[1]):
            means[row, fact] /= np.float32(count)
    return means
