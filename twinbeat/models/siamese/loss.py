"""The in-batch softmax, both ways: each source picks its target, and each target its source.

    logit(a → b) = SHARPNESS · vector(a) · vector(b) - log frequency(b)

The last term undoes the bias of drawing negatives from the pairs (Yi and others, RecSys 2019).
Two pairs that have an item in common are not each other's negatives.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.rows import Floats, Positions

SHARPNESS = 16.0


class BatchLoss(NamedTuple):
    total: float
    """Summed over the pairs and both ways."""
    by_vector: Floats


def softmax_loss(items: Positions, vectors: Floats, frequencies: Floats) -> BatchLoss:
    """Every argument holds the batch's sources, then its targets."""
    size = len(items) // 2
    sources, targets = vectors[:size], vectors[size:]
    odds = (SHARPNESS * sources) @ targets.T
    np.exp(odds, out=odds)  # Vectors are shorter than 1, so this cannot overflow.
    _mask_repeats(odds, items[:size], items[size:])
    priors = np.reciprocal(frequencies)
    totals = np.concatenate([odds @ priors[size:], priors[:size] @ odds])
    inverses = np.reciprocal(totals)
    chances = (odds.diagonal() * priors.reshape(2, size)[::-1]).ravel() * inverses
    _to_gradient(odds, priors.reshape(2, size), inverses.reshape(2, size), SHARPNESS)
    by_vector = np.empty_like(vectors)
    np.matmul(odds, targets, out=by_vector[:size])
    np.matmul(odds.T, sources, out=by_vector[size:])
    return BatchLoss(-float(np.log(chances).sum()), by_vector)


@vector_kernel
def _mask_repeats(odds: Floats, sources: Positions, targets: Positions) -> None:
    for row in range(len(odds)):
        source, target, own = sources[row], targets[row], odds[row, row]
        for other in range(len(odds)):
            apart = (sources[other] != source) & (sources[other] != target)
            apart &= (targets[other] != source) & (targets[other] != target)
            odds[row, other] *= np.float32(apart)
        odds[row, row] = own


@vector_kernel
def _to_gradient(odds: Floats, priors: Floats, inverses: Floats, sharpness: float) -> None:
    """By each dot product: sharpness · (P(target | source) + P(source | target) - 2 [a pair])."""
    scale = np.float32(sharpness)
    for row in range(len(odds)):
        forward, backward = scale * inverses[0, row], scale * priors[0, row]
        for other in range(len(odds)):
            odds[row, other] *= forward * priors[1, other] + backward * inverses[1, other]
        odds[row, row] -= 2 * scale
