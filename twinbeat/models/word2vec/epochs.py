"""Epochs of shuffled, subsampled visits, cut into batches and dealt into shards."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from twinbeat.core import progress
from twinbeat.core.grouping import group
from twinbeat.core.kernels import kernel
from twinbeat.core.prefetch import CACHE_LINE
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.threads import thread_count
from twinbeat.models.word2vec.steps import Minibatch, Rule, Weights, train_inputs, train_outputs

FIRST_ENERGY = 0.1
FIRST_LENGTH = 0.1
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
    reached: Mask
    """The items that were trained at all."""
    losses: list[float]
    """The mean loss of a token in each epoch."""


def train(
    visits: Rows, dimensions: int, epochs: int, subsample: float, rule: Rule, seed: int
) -> Embeddings:
    """The visits number their items from 0, with none left out."""
    rng = np.random.default_rng(seed)
    counts = np.bincount(visits.columns)
    keep = keep_chances(counts, subsample)
    inputs, outputs = (
        Weights(_aligned(len(counts), dimensions), np.full(len(counts), FIRST_ENERGY, np.float32))
        for _ in range(2)
    )
    for vectors in (inputs.vectors, outputs.vectors):
        rng.random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= FIRST_LENGTH * (12 / dimensions) ** 0.5
    # Inputs stand still during a batch, so a batch should hold each item only a few times.
    notes_each = 2 * rule.window + 1 if rule.skip_gram else 1
    size = min(TOKENS_PER_ITEM * len(counts), LARGEST_BATCH, MOST_NOTES // notes_each)
    size = max(size, SMALLEST_BATCH)
    notes = _aligned(size * notes_each, dimensions)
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
    return Embeddings(
        inputs.vectors, outputs.vectors, inputs.energy > np.float32(FIRST_ENERGY), losses
    )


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


def _aligned(height: int, width: int) -> Floats:
    """Zeros that start on a cache line, so that a row spans as few lines as its width allows."""
    memory = np.zeros(height * width + CACHE_LINE, np.float32)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + height * width].reshape(height, width)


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
