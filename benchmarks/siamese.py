"""Training speed against the same network, batches and optimiser in eager PyTorch.

python -m benchmarks.siamese
"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
import torch
from threadpoolctl import threadpool_limits

from benchmarks.common import report
from twinbeat.core.kernels import spans
from twinbeat.core.rows import Floats, Positions, Rows
from twinbeat.core.threads import thread_count
from twinbeat.models.features.featuriser import Featuriser
from twinbeat.models.siamese.descent import BATCH, FIRST_SQUARE, Descent
from twinbeat.models.siamese.loss import SHARPNESS
from twinbeat.models.siamese.network import Network
from twinbeat.models.siamese.pairs import Pairs
from twinbeat.models.siamese.siamese import SiameseSettings

PAIRS = 200 * BATCH
TOPICS = 100
REPEATS = 3
SETTINGS = SiameseSettings()
RATE = SETTINGS.learning_rate


def generated(items: int) -> tuple[Rows, int, Positions]:
    """Five-word titles and a price. A pair's items share a topic, which two of the words tell."""
    rng = np.random.default_rng(0)
    words = rng.zipf(1.3, (items, 5)) % (items // 2)
    words[:, :2] = words[:, :2] % 10 * TOPICS + np.arange(items)[:, None] % TOPICS
    titles = [" ".join(f"{word}w" for word in title) for title in words]
    features = pl.DataFrame({"title": titles, "price": rng.lognormal(3, 1, items)})
    featuriser = Featuriser.fit(features, {"title": "text", "price": "number"})
    ranks = (rng.random((2, PAIRS)) ** 2 * (items // TOPICS)).astype(int)
    pairs = (ranks * TOPICS + rng.integers(TOPICS, size=PAIRS)).astype(np.int32)
    return featuriser.read_joined(features), featuriser.size, pairs


def ours(network: Network, inputs: Rows, pairs: Positions, frequencies: Floats) -> float:
    with threadpool_limits(1, "blas"):
        return Descent(network, inputs, SETTINGS.dropout).run(pairs, frequencies, (RATE, RATE), 0)


def eager(
    network: Network, inputs: Rows, pairs: Positions, frequencies: Floats, sparse: bool
) -> float:
    bag = torch.nn.EmbeddingBag.from_pretrained(
        torch.from_numpy(network.table), freeze=False, mode="sum", sparse=sparse
    )
    squares, total = torch.full((len(network.table),), FIRST_SQUARE), 0.0
    log_frequencies, rng = torch.from_numpy(frequencies).log(), np.random.default_rng(0)
    for batch in spans(pairs.shape[1], BATCH):
        rows = inputs.take(pairs[:, batch].ravel())
        rows = rows.where(rng.random(len(rows.columns)) >= SETTINGS.dropout)
        starts, columns, values = map(torch.from_numpy, rows)
        outputs = bag(columns, starts[:-1].int(), values / (1 - SETTINGS.dropout))
        loss = eager_loss(outputs, torch.from_numpy(pairs[:, batch]), log_frequencies)
        loss.backward()
        total += loss.item()
        with torch.no_grad():
            if sparse:
                gradient = bag.weight.grad.coalesce()
                touched, gradient = gradient.indices()[0], gradient.values()
                squares[touched] += gradient.square().sum(1)
                gradient *= -RATE * squares[touched, None].rsqrt()
                bag.weight.index_add_(0, touched, gradient)
            else:
                squares += torch.linalg.vector_norm(bag.weight.grad, dim=1).square()
                bag.weight.addcdiv_(bag.weight.grad, squares.sqrt()[:, None], value=-RATE)
        bag.weight.grad = None
    return total / pairs.size


def eager_loss(
    outputs: torch.Tensor, items: torch.Tensor, log_frequencies: torch.Tensor
) -> torch.Tensor:
    sources, targets = (outputs * (1 + outputs.square().sum(1, keepdim=True)).rsqrt()).chunk(2)
    priors = -log_frequencies[items]
    ends = items.numpy()
    repeats = torch.from_numpy((ends[:, None, :, None] == ends[None, :, None, :]).any(axis=(0, 1)))
    logits = (SHARPNESS * sources @ targets.T).masked_fill(repeats.fill_diagonal_(False), -1e9)
    truth = torch.arange(len(logits))
    entropy = partial(torch.nn.functional.cross_entropy, target=truth, reduction="sum")
    return entropy(logits + priors[1]) + entropy(logits.T + priors[0])


def compare(items: int, threads: int) -> dict[str, object]:
    inputs, size, pairs = generated(items)
    frequencies = Pairs(pairs, np.ones(PAIRS, np.float32)).frequencies
    torch.set_num_threads(threads)

    def timed(train: Callable[..., float], pairs: Positions) -> tuple[float, float]:
        network = Network.random(size, SETTINGS.dimensions, 0, np.random.default_rng(0))
        start = time.perf_counter()
        loss = train(network, inputs, pairs, frequencies)
        return pairs.shape[1] / (time.perf_counter() - start), loss

    peers = {"dense": partial(eager, sparse=False), "sparse": partial(eager, sparse=True)}
    sample = pairs[:, : 20 * BATCH]
    best = max(peers, key=lambda name: max(timed(peers[name], sample) for _ in range(REPEATS)))
    runs = [(timed(ours, pairs), timed(peers[best], pairs)) for _ in range(REPEATS)]
    (speed, loss), (peer_speed, peer_loss) = map(max, zip(*runs, strict=True))
    return {
        "items": items,
        "threads": threads,
        "pairs/s": round(speed),
        "PyTorch pairs/s": round(peer_speed),
        "its gradients": best,
        "ratio": speed / peer_speed,
        "loss": loss,
        "PyTorch loss": peer_loss,
    }


if __name__ == "__main__":
    counts = sorted({1, thread_count()})
    report([compare(items, threads) for items in (3_000, 100_000) for threads in counts])
