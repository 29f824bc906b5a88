"""Epochs of shuffled, subsampled visits, cut into batches and dealt into shards."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from twinbeat.core import progress
from twinbeat.core.grouping import group
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Positions, Rows
from twinbeat.core.threads import thread_count
from twinbeat.models.factorisation.aligned import aligned_zeros
from twinbeat.models.factorisation.power_iteration import power_iterate
from twinbeat.models.word2vec.steps import Minibatch, Rule, Weights, train_inputs, train_outputs

POWER_ROUNDS = 4
STRETCH = 16
FIRST_LENGTH = 2.5
FIRST_ENERGY = 3.0
"""So large that AdaGrad's first steps do not undo what the power iteration found."""
NOISE_LENGTH = 0.1
NEVER_DROPPED = 100
"""An item with no more occurrences than this is not frequent, however small the data."""
TOKENS_PER_ITEM = 8
SMALLEST_BATCH, LARGEST_BATCH = 64, 1 << 16
SHARD_TOKENS = 2048
MOST_NOTES = 1 << 19


Result = TypeVar("Result")


class Embeddings(NamedTuple):
    inputs: Floats
    outputs: Floats
    losses: list[float]
    """The mean loss of a token in each epoch."""


def train(
    visits: Rows, dimensions: int, epochs: int, subsample: float, rule: Rule, seed: int
) -> Embeddings:
    """The visits number their items from 0, with none left out."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(visits.columns)
    keep = keep_chances(counts, subsample)
    inputs, outputs = _first_weights(visits, len(counts), dimensions, rng)
    # Inputs stand still during a batch, so a batch should hold each item only a few times.
    notes_each = 2 * rule.window + 1 if rule.skip_gram else 1
    size = min(TOKENS_PER_ITEM * len(counts), LARGEST_BATCH, MOST_NOTES // notes_each)
    size = max(size, SMALLEST_BATCH)
    notes = aligned_zeros(size * notes_each, dimensions)
    losses = []
    with ThreadPoolExecutor(max(thread_count() - 1, 1)) as pool:
        for epoch in progress.track(range(epochs), "word2vec"):
            chances = rng.random(len(visits.columns), np.float32)
            items, owners = _tokens(visits, rng.permutation(visits.height), keep, chances)
            cuts = np.linspace(0, len(items), -(-len(items) // size) + 1).astype(np.int64)
            loss = 0.0
            for start, stop in pairwise(cuts):
                left = 1 - (epoch + start / len(items)) / epochs
                batch = deal(items[start:stop], owners[start:stop], rule.negatives, rng)
                slowed = rule._replace(rate=float(rule.rate * left))
                loss += step(batch, slowed, inputs, outputs, notes, pool)
            losses.append(loss / max(len(items), 1))
    return Embeddings(inputs.vectors, outputs.vectors, losses)


def _first_weights(
    visits: Rows, n_items: int, dimensions: int, rng: np.random.Generator
) -> tuple[Weights, Weights]:
    """Items start close to those that share their visits, with noise to part identical ones."""

    def randomise(vectors: Floats) -> None:
        rng.random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= NOISE_LENGTH * (12 / dimensions) ** 0.5

    def lengths(vectors: Floats) -> Floats:
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + np.float32(1e-20))

    inputs, outputs = aligned_zeros(n_items, dimensions), aligned_zeros(n_items, dimensions)
    randomise(outputs)
    power_iterate(_stretches(visits), outputs, POWER_ROUNDS, lambda vectors, _: lengths(vectors))
    outputs *= (FIRST_LENGTH / lengths(outputs))[:, None]
    randomise(inputs)
    inputs += outputs
    energy = np.full(n_items, FIRST_ENERGY, np.float32)
    return Weights(inputs, energy), Weights(outputs, energy.copy())


def _stretches(visits: Rows) -> Rows:
    """Each visit in pieces, with values of 1. The far ends of a long one have little in common."""
    pieces = -(-visits.lengths // STRETCH)
    numbers = np.arange(pieces.sum()) - np.repeat(np.cumsum(pieces) - pieces, pieces)
    starts = np.repeat(visits.starts[:-1], pieces) + STRETCH * numbers
    return Rows(np.append(starts, visits.starts[-1]), visits.columns, np.ones_like(visits.values))


def keep_chances(counts: Offsets, subsample: float) -> Floats:
    """√(t / f), for an item whose share f of the tokens is above the threshold t."""
    threshold = max(subsample * counts.sum(), NEVER_DROPPED) if subsample else np.inf
    return np.minimum(np.sqrt(threshold / counts), 1).astype(np.float32)


def deal(
    items: Positions, visits: Positions, negatives: int, rng: np.random.Generator
) -> Minibatch:
    """A fresh hash for each batch, so that any two items meet in a shard now and then."""
    bits = (len(items) // SHARD_TOKENS | 1).bit_length() - 1
    hashes = items.view(np.uint32) * (rng.integers(1 << 32, dtype=np.uint32) | 1)
    starts, order = group((hashes >> 16 >> (16 - bits)).view(np.int32), 1 << bits)
    draws = rng.integers(1 << 31, size=len(items) + negatives, dtype=np.int32)
    return Minibatch(items, visits, starts, order, draws)


def step(
    batch: Minibatch,
    rule: Rule,
    inputs: Weights,
    outputs: Weights,
    notes: Floats,
    pool: ThreadPoolExecutor,
) -> float:
    """Returns the batch's loss. Which thread takes a shard changes nothing."""
    shards = np.arange(len(batch.starts) - 1)
    shares = np.array_split(
        shards, min(4 * thread_count() if thread_count() > 1 else 1, len(shards))
    )
    losses = _share_out(
        lambda share: train_outputs(batch, share, rule, inputs.vectors, outputs, notes),
        shares,
        pool,
    )
    _share_out(lambda share: train_inputs(batch, share, rule, inputs, notes), shares, pool)
    return float(np.concatenate(losses).sum())


def _share_out(
    work: Callable[[Offsets], Result], shares: list[Offsets], pool: ThreadPoolExecutor
) -> list[Result]:
    """Like `in_threads`, for jobs of a millisecond, which starting a thread can outlast.

    The caller works too, and takes back what the pool has not begun.
    """
    offered = [(share, pool.submit(work, share)) for share in shares[:-1]]
    results = [work(shares[-1])]
    results += [work(share) if job.cancel() else job.result() for share, job in offered[::-1]]
    return results[::-1]


@kernel
def _tokens(
    visits: Rows, order: Offsets, keep: Floats, chances: Floats
) -> tuple[Positions, Positions]:
    """The item and the visit of each token that survives subsampling, and is not left alone."""
    items = np.empty(len(visits.columns), np.int32)
    owners = np.empty(len(visits.columns), np.int32)
    size = 0
    for visit in order:
        first = size
        for entry in range(visits.starts[visit], visits.starts[visit + 1]):
            items[size], owners[size] = visits.columns[entry], visit
            size += chances[entry] < keep[visits.columns[entry]]
        size -= size == first + 1
    return items[:size], owners[:size]
