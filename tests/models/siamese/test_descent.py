import numpy as np
import pytest
from scipy.special import logsumexp

from twinbeat.core.rows import Rows
from twinbeat.models.siamese.descent import FIRST_SQUARE, Descent, _gather
from twinbeat.models.siamese.loss import SHARPNESS, softmax_loss
from twinbeat.models.siamese.network import Network

PAIRS = np.array([[0, 1, 2, 0, 5, 7], [1, 3, 4, 6, 4, 8]], np.int32)
ITEMS = PAIRS.ravel()


def problem(hidden, seed, width=16):
    rng = np.random.default_rng(seed)
    dense = (rng.normal(size=(9, 7)) * (rng.random((9, 7)) < 0.6)).astype(np.float32)
    inputs = Rows.of_table(np.where(dense != 0, np.arange(7), -1), dense)
    network = Network.random(7, width, hidden, rng)
    network.table[:] *= 6
    return dense, inputs, network, rng.uniform(0.2, 3, 9).astype(np.float32)


def plain_loss(dense, table, mixer, frequencies):
    sums, width = dense.astype(float) @ table, mixer.shape[1]
    outputs = sums[:, :width] + np.maximum(sums[:, width:], 0) @ mixer
    vectors = outputs / np.sqrt(1 + (outputs**2).sum(axis=1, keepdims=True))
    logits, total = SHARPNESS * vectors @ vectors.T - np.log(frequencies), 0
    for pairs in (PAIRS.T.tolist(), PAIRS[::-1].T.tolist()):
        for source, target in pairs:
            rivals = [other[1] for other in pairs if not {source, target} & set(other)]
            total += logsumexp(logits[source, [target, *rivals]]) - logits[source, target]
    return total


def numerical_gradient(loss, weights):
    steps = 1e-6 * np.eye(weights.size).reshape(weights.size, *weights.shape)
    slopes = [(loss(weights + step) - loss(weights - step)) / 2e-6 for step in steps]
    return np.reshape(slopes, weights.shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("width", "hidden"), [(16, 0), (16, 16), (3, 0), (37, 5)])
def test_loss_gradients_and_step_agree_with_a_numerical_calculation(width, hidden, seed):
    dense, inputs, network, frequencies = problem(hidden, seed, width)
    table, mixer = (weights.astype(float) for weights in network)
    by_table = numerical_gradient(lambda t: plain_loss(dense, t, mixer, frequencies), table)
    by_mixer = numerical_gradient(lambda m: plain_loss(dense, table, m, frequencies), mixer)

    encoded = network.encode(inputs.take(ITEMS))
    loss = softmax_loss(ITEMS, encoded.vectors, frequencies[ITEMS])
    gradients = network.backward(encoded, loss.by_vector)
    assert loss.total == pytest.approx(plain_loss(dense, table, mixer, frequencies), 1e-5)
    np.testing.assert_allclose(dense[ITEMS].T @ gradients[0], by_table, 1e-3, 1e-3)
    np.testing.assert_allclose(gradients[1], by_mixer, 1e-3, 1e-3)

    Descent(network, inputs, dropout=0.0).run(PAIRS, frequencies, (0.5, 0.5), 0)
    for after, before, gradient in zip(network, (table, mixer), (by_table, by_mixer), strict=True):
        squares = FIRST_SQUARE + (gradient**2).sum(axis=1, keepdims=True)
        np.testing.assert_allclose(after, before - 0.5 * gradient / np.sqrt(squares), 1e-3, 1e-4)


def test_a_pass_at_rate_zero_only_measures():
    dense, inputs, network, frequencies = problem(16, 0)
    expected = plain_loss(dense, *network, frequencies) / PAIRS.size
    descent = Descent(network, inputs, dropout=0.5)
    for salt in (0, 1):
        assert descent.run(PAIRS, frequencies, (0.0, 0.0), salt) == pytest.approx(expected, 1e-5)


def test_dropout_keeps_the_expected_input():
    inputs = Rows.repeating(np.arange(4), np.ones(4), 1)
    batch = Rows.repeating(np.zeros(4), np.zeros(4), 5000)
    _gather(inputs, np.zeros(5000, np.int32), 0.25, 7, batch)
    kept = slice(batch.starts[-1])
    assert kept.stop == pytest.approx(15_000, 0.02)
    np.testing.assert_allclose(np.bincount(batch.columns[kept], batch.values[kept]), 5000, 0.03)
