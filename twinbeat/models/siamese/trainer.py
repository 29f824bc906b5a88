"""Training in two stages: until the held-out loss stops falling, then briefly on every pair."""

from dataclasses import dataclass

import numpy as np

from twinbeat.models.siamese.descent import BATCH, Descent
from twinbeat.models.siamese.pairs import Pairs, TrainingSet

SMALLEST_EPOCH = 8 * BATCH
LARGEST_EPOCH = 1_500_000
EPOCH_INPUTS = 100_000_000
"""Bounds an epoch when items have many inputs each, as with long texts or vectors."""
PAIRS_AN_INPUT, AMPLE_EPOCH = 20, 256 * BATCH
"""Past an ample size, an epoch grows with the weights that it has to learn, not with the log."""
LEAST_GAIN = 0.002
FINISHING_EPOCHS = 3


@dataclass(frozen=True)
class Trainer:
    descent: Descent
    examples: TrainingSet
    rate: float
    rng: np.random.Generator

    def train_while_it_helps(self, epochs: int) -> list[float]:
        """Returns the held-out loss after each epoch."""
        losses: list[float] = []
        held_out = self.examples.held_out
        if not held_out.size:
            return losses
        frequencies = Pairs(held_out, np.ones(held_out.shape[1], np.float32)).frequencies
        for _ in range(epochs):
            self._epoch(self.examples.training, self.rate, self.rate)
            losses.append(self.descent.run(held_out, frequencies, (0.0, 0.0), 0))
            if len(losses) > 1 and losses[-1] > losses[-2] - LEAST_GAIN:
                break
        return losses

    def finish(self) -> None:
        """The held-out pairs are the newest, so learn them too, while the rate falls to zero."""
        step = self.rate / FINISHING_EPOCHS
        for left in range(FINISHING_EPOCHS if len(self.examples.items) else 0, 0, -1):
            self._epoch(self.examples.everything, step * left, step * (left - 1))

    def _epoch(self, pairs: Pairs, first_rate: float, last_rate: float) -> None:
        inputs_of_a_pair = 2 * float(self.descent.inputs.lengths.mean())
        useful = max(PAIRS_AN_INPUT * len(self.descent.network.table), AMPLE_EPOCH)
        affordable = min(LARGEST_EPOCH, int(EPOCH_INPUTS / inputs_of_a_pair))
        size = min(len(pairs.weights) // 2, useful, affordable)
        drawn = pairs.draw(max(size, SMALLEST_EPOCH), self.rng)
        salt = int(self.rng.integers(1 << 62))
        self.descent.run(drawn, pairs.frequencies, (first_rate, last_rate), salt)
