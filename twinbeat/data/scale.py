"""The scale that a log's values are on, which no one visitor can stretch."""

from __future__ import annotations

from math import ceil, inf
from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Floats, Positions
from twinbeat.data.events import Events
from twinbeat.data.kinds import Kind

FEWEST_VALUES, FEWEST_VISITORS = 20, 5
EXTREME_SHARE = 0.05
"""The ends of the scale are the values that more than this share of the visitors reach."""
LEAST_REACH = 4.0
"""A value is a stray if it is beyond an end by more than the scale's length, or one to five's."""
NEUTRAL_POINT = 3 / 8
"""Of the way up the scale: between two stars and three."""


class Scale(NamedTuple):
    lowest: float = -inf
    highest: float = inf
    """The extreme values that are no strays. A stray counts as the nearer of them."""
    neutral: float = -inf
    """A rating below it is a dislike."""
    unit: float = 0.0
    """How far from `neutral` a rating is wholly for or against."""
    floor: float = inf
    ceiling: float = -inf
    """A value between these is no stray."""

    @staticmethod
    def of(events: Events, kind: Kind) -> Scale:
        if kind == "clicks" or not len(events):
            return Scale()
        levels = np.log1p(np.maximum(events.value, 0)) if kind == "counts" else events.value
        visitors = events.visitor
        bottom, top = min(-_top(-levels, visitors), 1.0), _top(levels, visitors)
        reach = max(top - bottom, LEAST_REACH)
        usual = events.value[(levels >= bottom - reach) & (levels <= top + reach)]
        unit = NEUTRAL_POINT * (top - bottom)
        neutral = bottom + unit if kind == "ratings" else -inf
        bounds = np.array([bottom - reach, top + reach])
        bounds = np.expm1(bounds) if kind == "counts" else bounds
        return Scale(float(usual.min()), float(usual.max()), neutral, unit, *bounds.tolist())

    def widened(self, values: Doubles) -> Scale:
        """With those of these further values that are no strays."""
        usual = values[(values >= self.floor) & (values <= self.ceiling)]
        lowest, highest = usual.min(initial=self.lowest), usual.max(initial=self.highest)
        return self._replace(lowest=float(lowest), highest=float(highest))

    def approval(self, values: Floats) -> Doubles:
        """From -1 to 1. Anything but a rating is wholly for its item."""
        if self.neutral == -inf or not self.unit:
            return np.where(values < np.float32(self.neutral), -1.0, 1.0)
        return np.clip((values.astype(np.float64) - self.neutral) / self.unit, -1, 1)


def _top(levels: Doubles, visitors: Positions) -> float:
    if len(levels) < FEWEST_VALUES:
        return float(levels.max())
    tops = np.full(visitors.max() + 1, -inf)
    np.maximum.at(tops, visitors, levels)
    tops = tops[tops > -inf]
    tops = tops if len(tops) >= FEWEST_VISITORS else levels
    return float(np.sort(tops)[-1 - ceil(EXTREME_SHARE * len(tops))])
