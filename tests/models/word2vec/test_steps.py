from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.models.word2vec import epochs
from twinbeat.models.word2vec.steps import Rule, Weights


def descend(table, row, direction, rate):
    table.energy[row] += direction @ direction
    table.vectors[row] += rate * direction / np.sqrt(table.energy[row])


def plain_step(batch, rule, inputs, outputs):
    items, visits, starts, order, draws = batch
    pulls, loss = np.zeros((len(items), inputs.vectors.shape[1])), 0
    for turn, token in enumerate(order):
        distances = np.abs(np.arange(len(items)) - token)
        near = np.flatnonzero(
            (visits == visits[token]) & (distances > 0) & (distances <= rule.window)
        )
        if not len(near):
            continue
        weights = 1 / distances[near] / np.sum(1 / distances[near])
        shard = np.searchsorted(starts, turn, "right") - 1
        pool = items[order[starts[shard] : starts[shard + 1]]]
        drawn = pool[(draws[turn : turn + rule.negatives] / 2**31 * len(pool)).astype(int)]
        targets = np.append(items[token], drawn[drawn != items[token]])
        labels = np.arange(len(targets)) == 0
        terms = zip(np.eye(len(near)), weights, strict=True) if rule.skip_gram else [(weights, 1)]
        for mix, weight in terms:
            hidden = mix @ inputs.vectors[items[near]]
            chances = 1 / (1 + np.exp(-outputs.vectors[targets] @ hidden))
            loss -= weight * np.log(np.where(labels, chances, 1 - chances)).sum()
            for target, error in zip(targets, weight * (labels - chances), strict=True):
                pulls[near] += np.outer(mix, error * outputs.vectors[target])
                descend(outputs, target, error * hidden, rule.rate)
    for token in order:
        descend(inputs, items[token], pulls[token], rule.rate)
    return loss


@pytest.mark.parametrize("skip_gram", [False, True])
@pytest.mark.parametrize(("window", "width"), [(1, 16), (3, 48), (1, 1), (2, 7), (2, 75)])
def test_a_step_equals_plain_numpy(monkeypatch, skip_gram, window, width):
    monkeypatch.setattr(epochs, "SHARD_TOKENS", 40)
    rng, rule = np.random.default_rng(window), Rule(skip_gram, window, 4, 0.3)
    items = rng.integers(30, size=200, dtype=np.int32)
    batch = epochs.deal(items, np.sort(rng.integers(60, size=200, dtype=np.int32)), 4, rng)
    start = rng.normal(0, 0.2, (2, 30, width)).astype(np.float32)
    ours = [Weights(vectors.copy(), np.ones(30, np.float32)) for vectors in start]
    plain = [Weights(vectors.astype(float), np.ones(30)) for vectors in start]
    notes = np.full((200 * (2 * window + 1), width), np.nan, np.float32)

    with ThreadPoolExecutor(2) as pool:
        loss = epochs.step(batch, rule, *ours, notes, pool)

    assert len(batch.starts) == 5
    assert loss == pytest.approx(plain_step(batch, rule, *plain), rel=1e-4)
    for one, other in zip(ours, plain, strict=True):
        np.testing.assert_allclose(one.vectors, other.vectors, atol=1e-4)


@pytest.mark.parametrize("skip_gram", [False, True])
@pytest.mark.parametrize("width", [5, 16, 43])
def test_many_shards_give_the_same_vectors_on_any_number_of_threads(monkeypatch, skip_gram, width):
    items = np.random.default_rng(0).permutation(60_000) % 3000
    visits = Rows.of_lengths(np.full(6000, 10), items, items)
    results = set()
    for threads in ("1", "2", "5"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        trained = epochs.train(visits, width, 2, 1e-3, Rule(skip_gram, 2, 5, 1.0), seed=0)
        results.add((trained.inputs.tobytes(), trained.outputs.tobytes(), *trained.losses))
    assert len(results) == 1


def test_only_frequent_items_are_thinned():
    counts = np.array([900_000, 99_000, 1000])
    expected = [(1 / 900) ** 0.5, (1 / 99) ** 0.5, 1]
    np.testing.assert_allclose(epochs.keep_chances(counts, 1e-3), expected, 1e-6)
    assert epochs.keep_chances(counts, 0).min() == 1
    assert epochs.keep_chances(np.array([3, 1]), 1e-3).min() == 1
