"""The pairs of items to learn from, and those held out to judge the learning."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Floats, Mask, Positions, Rows
from twinbeat.data.visits import steps_of

GAP_WEIGHTS = {1: 1.0, 2: 0.4}
OLDEST_WEIGHT = 0.05
HELD_OUT_SHARE = 0.03
MOST_HELD_OUT = 8192
FEWEST_HELD_OUT = 20


class Pairs(NamedTuple):
    ends: Positions
    """Two rows: sources and targets."""
    weights: Doubles

    def frequencies(self, n_items: int) -> Floats:
        """How often each item is drawn, relative to the mean."""
        drawn = sum(np.bincount(end, self.weights, n_items) for end in self.ends)
        return np.asarray(drawn / np.mean(drawn), np.float32)

    def draw(self, size: int, rng: np.random.Generator) -> Positions:
        """A shuffled systematic sample: each pair as often as its weight says, to within one."""
        bounds = np.cumsum(self.weights)
        marks = (np.arange(size) + rng.random()) * (bounds[-1] / size)
        return self.ends.take(rng.permutation(np.searchsorted(bounds[:-1], marks)), axis=1)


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
    parts = [steps_of(visits, gap) for gap in GAP_WEIGHTS]
    sources, targets, ages = map(np.concatenate, zip(*parts, strict=True))
    weights = np.repeat(list(GAP_WEIGHTS.values()), [len(part.ages) for part in parts])
    lateness = np.concatenate([np.linspace(0, 1, len(part.ages)) for part in parts])
    usable = np.flatnonzero(described[sources] & described[targets])
    if len(usable) > most:
        usable = usable[lateness[usable] >= np.quantile(lateness[usable], 1 - most / len(usable))]
    ends = np.stack([sources[usable], targets[usable]])
    paired = np.bincount(ends.ravel(), minlength=len(described)) > 0
    items, ends = (
        np.flatnonzero(paired).astype(np.int32),
        np.cumsum(paired, dtype=np.int32)[ends] - 1,
    )
    recency = OLDEST_WEIGHT + 0.5 ** (ages[usable] / half_life_days)
    everything = Pairs(ends, weights[usable] * recency)

    strangers = rng.random(len(items)) < HELD_OUT_SHARE / 2
    held = (lateness[usable] > 1 - HELD_OUT_SHARE) | strangers[ends].any(axis=0)
    judges = rng.permutation(np.flatnonzero(held & (usable < len(parts[0].ages))))[:MOST_HELD_OUT]
    if len(judges) < FEWEST_HELD_OUT or held.mean() > 0.5:
        return TrainingSet(items, everything, everything, ends[:, :0])
    training = Pairs(ends[:, ~held], everything.weights[~held])
    return TrainingSet(items, everything, training, ends[:, judges])
