"""How sure a measure is: it is taken again on questions drawn with replacement."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles
from twinbeat.evaluation.results import Estimate

RESAMPLES = 400


class Tally(NamedTuple):
    """The measure Σ amounts / Σ weights, with an entry for each question."""

    amounts: NDArray[Any]
    weights: NDArray[Any]

    @property
    def questions(self) -> int:
        return int(np.count_nonzero(self.weights))

    @property
    def mean(self) -> float:
        return float(self.amounts.sum() / (self.weights.sum() or 1))

    def among(self, chosen: NDArray[Any]) -> "Tally":
        return Tally(self.amounts * chosen, self.weights * chosen)

    def draws(self) -> Doubles:
        """The measure, then its value in each resample.

        Tallies of one length are resampled alike, so arithmetic on their draws is paired.
        """
        amounts, weights = (_times_drawn(len(self.weights)) @ np.column_stack(self)).T
        draws = np.full(len(weights), self.mean)
        np.divide(amounts, weights, out=draws, where=weights > 0)
        return draws


def estimate(draws: Doubles) -> Estimate:
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return Estimate(value=draws[0], low=low, high=high, error=draws[1:].std())


@lru_cache(maxsize=1)
def _times_drawn(size: int) -> Doubles:
    rng, times = np.random.default_rng(0), np.ones((1 + RESAMPLES, size))
    for row in times[1:]:
        row[:] = np.bincount(rng.integers(size, size=size), minlength=size)
    return times
