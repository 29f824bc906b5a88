"""The table that the value trees read: a row for each cell that is asked about."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.blend.forest import MISSING
from twinbeat.blend.item_facts import Fact
from twinbeat.core.grouping import group
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Floats, Labels, Positions, Rows, look_up
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.asking import scores_of
from twinbeat.models.base import Scorer

ITEM_FACTS = [Fact.TAKERS, Fact.MEAN_VALUE]
HABITS = 14
LEVELS = 6
"""The first habits are values themselves."""


class ValueFeatures(NamedTuple):
    """What is said and known of some cells."""

    values: Doubles
    """A column for each predictor, which is a model that predicts values."""
    sources: Labels
    scores: Floats
    """A column for each scorer, which is a model that only scores."""
    habits: Floats
    items: Floats

    def take(self, cells: NDArray[Any]) -> ValueFeatures:
        return ValueFeatures(*(table[cells] for table in self))

    def table(self, mix: Doubles) -> Floats:
        """Values are given as gaps from the linear `mix`, which is what the trees correct."""
        levels = np.hstack([self.values, self.habits[:, :LEVELS]]) - mix[:, None]
        beyond_taste = self.items - self.habits[:, -len(ITEM_FACTS) :]
        features = np.column_stack([self.scores, mix, levels])
        facts = np.hstack([self.habits[:, LEVELS:], self.items, beyond_taste])
        table: Floats = np.hstack([features, facts], dtype=np.float32)
        np.fmax(table, MISSING, out=table)
        return table


def value_features(
    predictors: Sequence[Scorer],
    scorers: Sequence[Scorer],
    facts: Floats,
    histories: Histories,
    askers: Positions,
    items: Positions,
) -> ValueFeatures:
    """About the cell of `askers[n]` in `histories` and `items[n]`, for each n."""
    values, sources = zip(*(m.values_of(histories, askers, items) for m in predictors), strict=True)
    starts, order = group(askers, len(histories))
    candidates = Rows(starts, items[order], np.zeros(len(items), np.float32))
    scores = np.empty((len(items), len(scorers)), np.float32)
    for column, scorer in enumerate(scorers):
        scores[order, column] = scores_of(scorer, Query(histories), candidates)
    habits = _habits(histories.cells, np.ascontiguousarray(facts[:, ITEM_FACTS]))[askers]
    known = habits, look_up(facts, items, np.nan)[:, ITEM_FACTS]
    return ValueFeatures(np.column_stack(values), np.column_stack(sources), scores, *known)


@kernel
def _habits(cells: Rows, facts: Floats) -> Floats:
    """Of each row, or NaN if it is empty.

    0-5   the least, the quartiles, the greatest and the mean of its values
    6-8   how far its newest 3, 10 and 30 or so stood above their items' means, less the usual
    9-13  that usual gap, the spread of its values, their number, and its items' mean facts
    """
    table = np.full((len(cells.starts) - 1, HABITS), np.nan, np.float32)
    for row in range(len(table)):
        first, end = cells.starts[row], cells.starts[row + 1]
        size = end - first
        if size == 0:
            continue
        total = squares = usual = takers = liked = known = 0.0
        for entry in range(first, end):
            value, item = np.float64(cells.values[entry]), cells.columns[entry]
            total, squares = total + value, squares + value**2
            if 0 <= item < len(facts) and facts[item, 0] > 0:
                known, takers, liked = known + 1, takers + facts[item, 0], liked + facts[item, 1]
                usual += value - facts[item, 1]
        usual /= max(known, 1.0)
        for column, span in enumerate((3.0, 10.0, 30.0)):
            drift = 0.0
            for entry in range(first, end):
                item = cells.columns[entry]
                if 0 <= item < len(facts) and facts[item, 0] > 0:
                    drift += (cells.values[entry] - facts[item, 1] - usual - drift) / span
            table[row, LEVELS + column] = drift
        table[row, 5], table[row, 9] = total / size, usual
        table[row, 10] = np.sqrt(max(squares / size - (total / size) ** 2, 0.0))
        table[row, 11], table[row, 12], table[row, 13] = size, takers / known, liked / known
        ordered = np.sort(cells.values[first:end])
        for quarter in range(5):
            place = quarter * (size - 1)
            table[row, quarter] = (ordered[place // 4] + ordered[(place + 3) // 4]) / 2
    return table
