"""The pairs of items to learn from, and those held out to judge the learning."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Floats, Mask, Positions, Rows
from twinbeat.data.visits import Steps, steps_of

GAP_WEIGHTS = {1: 1.0, 2: 0.4}
OLDEST_WEIGHT = 0.05
HELD_OUT_SHARE = 0.03
MOST_HELD_OUT = 8192
FEWEST_HELD_OUT = 20


@dataclass(frozen=True)
class Pairs:
    ends: Positions
    """Two rows: sources and targets."""
    weights: Floats

    @cached_property
    def frequencies(self) -> Floats:
        """How often each item is drawn, relative to the mean."""
        drawn = np.zeros(self.ends.max(initial=0) + 1, np.float32)
        for end in self.ends:
            np.add.at(drawn, end, self.weights)
        return np.asarray(drawn / drawn.mean())

    def draw(self, size: int, rng: np.random.Generator) -> Positions:
        """A shuffled systematic sample: each pair as often as its weight says, to within one."""
        bounds = self._bounds
        marks = (np.arange(size) + rng.random()) * (bounds[-1] / size)
        return self.ends.take(rng.permutation(np.searchsorted(bounds[:-1], marks)), axis=1)

    @cached_property
    def _bounds(self) -> Doubles:
        return np.cumsum(self.weights, dtype=np.float64)


class TrainingSet(NamedTuple):
    items: Positions
    """The positions that are in a pair. Pairs count in this array, so no other position matters."""
    everything: Pairs
    training: Pairs
    held_out: Positions
    """Empty when there are too few pairs to spare any."""


def training_set_of(
    visits: Rows, described: Mask, half_life_days: float, most: int, rng: np.random.Generator
) -> TrainingSet:
    """Holds out the newest pairs, and all pairs of a few items, which stand for new arrivals."""
    ends, weights, sizes = _newest_pairs(visits, described, half_life_days, most)
    paired = np.zeros(len(described), np.bool_)
    for end in ends:
        paired[end] = True
    items, numbers = np.flatnonzero(paired).astype(np.int32), np.cumsum(paired, dtype=np.int32) - 1
    for end in ends:
        end[:] = numbers[end]
    everything = Pairs(ends, weights)

    strangers = rng.random(len(items)) < HELD_OUT_SHARE / 2
    held = strangers[ends[0]] | strangers[ends[1]]
    for size, stop in zip(sizes, np.cumsum(sizes), strict=True):
        held[stop - ceil(HELD_OUT_SHARE * size) : stop] = True
    judges = rng.permutation(np.flatnonzero(held[: sizes[0]]))[:MOST_HELD_OUT]
    if len(judges) < FEWEST_HELD_OUT or held.mean() > 0.5:
        return TrainingSet(items, everything, everything, ends[:, :0])
    training = Pairs(np.stack([end[~held] for end in ends]), weights[~held])
    return TrainingSet(items, everything, training, ends[:, judges])


def _newest_pairs(
    visits: Rows, described: Mask, half_life_days: float, most: int
) -> tuple[Positions, Floats, list[int]]:
    """Their ends and weights, gap by gap and oldest first, and how many each gap has."""

    def usable(gap: int) -> Steps:
        steps = steps_of(visits, gap)
        both = described[steps.source] & described[steps.target]
        return Steps(steps.source[both], steps.target[both], steps.ages[both])

    parts = [usable(gap) for gap in GAP_WEIGHTS]
    total = max(sum(len(part.ages) for part in parts), most)
    sizes = [len(part.ages) * most // total for part in parts]
    ends, weights = np.empty((2, sum(sizes)), np.int32), np.empty(sum(sizes), np.float32)
    for part, weight, size, stop in zip(
        parts, GAP_WEIGHTS.values(), sizes, np.cumsum(sizes), strict=True
    ):
        kept, place = slice(len(part.ages) - size, None), slice(stop - size, stop)
        ends[0, place], ends[1, place] = part.source[kept], part.target[kept]
        weights[place] = weight * (OLDEST_WEIGHT + np.exp2(part.ages[kept] / -half_life_days))
    return ends, weights, sizes
