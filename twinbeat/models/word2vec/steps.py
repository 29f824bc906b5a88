"""The two halves of a training step, in which no thread writes what another reads.

A batch's tokens are dealt into shards by item. First each shard trains its own items' output
vectors against the frozen inputs, and notes what the inputs should learn. Then each shard applies
those notes to its own items' input vectors.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.prefetch import prefetch
from twinbeat.core.row_arithmetic import add, clear, dot
from twinbeat.core.rows import Doubles, Floats, Offsets, Positions

AHEAD = 4
ONE = np.float32(1)
LARGEST_SCORE = np.float32(15)


class Weights(NamedTuple):
    vectors: Floats
    energy: Floats
    """Each row's sum of squared gradients, for AdaGrad."""


class Minibatch(NamedTuple):
    items: Positions
    visits: Positions
    """Of each token."""
    starts: Offsets
    order: Offsets
    """Shard s has the tokens `order[starts[s]:starts[s + 1]]`."""
    draws: Positions
    """Random numbers from 0 to 2³¹, one for each token and `negatives` more."""


class Rule(NamedTuple):
    skip_gram: bool
    window: int
    negatives: int
    rate: float


@vector_kernel
def train_outputs(
    batch: Minibatch, shards: Offsets, rule: Rule, inputs: Floats, outputs: Weights, notes: Floats
) -> Doubles:
    """Descend on -log s(h·o) - Σ log s(-h·n), where s is the sigmoid. Returns each shard's loss.

    o is the token's output vector, and the n are those of random tokens of its shard. In CBOW, h is
    the mean of the window's inputs, each weighing 1 / distance. In skip-gram, each input of the
    window is an h, its term weighs as much, and all share the negatives. `notes` gets -∂loss/∂h:
    a row for each token in CBOW, and one for each place of its window in skip-gram.
    """
    items, visits, starts, order, draws = batch
    vectors, energy = outputs
    window, rate = rule.window, np.float32(rule.rate)
    mean = np.empty((1, inputs.shape[1]), np.float32)
    targets = np.empty(1 + rule.negatives, np.int32)
    errors = np.empty(1 + rule.negatives, np.float32)
    losses = np.zeros(len(shards))
    for number, shard in enumerate(shards):
        start, stop = starts[shard], starts[shard + 1]
        for turn in range(start, stop):
            coming = order[min(turn + AHEAD, stop - 1)]
            prefetch(vectors, items[coming])
            for near in range(max(coming - window, 0), min(coming + window + 1, len(items))):
                prefetch(inputs, items[near])

            token = order[turn]
            first, last, total = _window(visits, token, window)
            if first == last:
                continue
            # Each draw serves several tokens in a row, while its vector is in the cache.
            targets[0], count = items[token], 1
            for draw in range(turn, turn + rule.negatives):
                targets[count] = items[order[start + (draws[draw] * (stop - start) >> 31)]]
                count += targets[count] != targets[0]

            for near in range(first, last + 1):
                if near == token:
                    continue
                weight = ONE / (np.float32(abs(near - token)) * total)
                if rule.skip_gram or near == first + (first == token):
                    clear(mean, 0)
                add(mean, 0, inputs, items[near], ONE if rule.skip_gram else weight)
                if rule.skip_gram:
                    note = token * (2 * window + 1) + window + near - token
                elif near == last - (last == token):
                    note, weight = token, ONE
                else:
                    continue

                for place in range(count):
                    errors[place] = dot(mean, 0, vectors, targets[place])
                odds = 1.0
                for place in range(count):
                    sign = ONE if place == 0 else -ONE
                    against = ONE + np.exp(min(-sign * errors[place], LARGEST_SCORE))
                    errors[place] = sign * weight * (ONE - ONE / against)
                    odds *= against
                losses[number] += weight * np.log(odds)
                clear(notes, note)
                size = dot(mean, 0, mean, 0)
                for place in range(count):
                    target, error = np.uint32(targets[place]), errors[place]
                    energy[target] += error * error * size
                    share = error if rule.skip_gram else error / total
                    stride = rate * error / np.sqrt(energy[target])
                    # One loop serves both updates, so that the output vector is read once.
                    for axis in range(vectors.shape[1]):
                        old = vectors[target, axis]
                        notes[np.uint64(note), axis] += share * old
                        vectors[target, axis] = old + stride * mean[0, axis]
    return losses


@vector_kernel
def train_inputs(
    batch: Minibatch, shards: Offsets, rule: Rule, inputs: Weights, notes: Floats
) -> None:
    """Move each token's input vector along the notes of the windows that it stands in."""
    items, visits, starts, order, _ = batch
    vectors, energy = inputs
    window, rate = rule.window, np.float32(rule.rate)
    step = np.empty((1, vectors.shape[1]), np.float32)
    for shard in shards:
        for turn in range(starts[shard], starts[shard + 1]):
            prefetch(vectors, items[order[min(turn + AHEAD, starts[shard + 1] - 1)]])
            token = order[turn]
            first, last, _total = _window(visits, token, window)
            clear(step, 0)
            for near in range(first, last + 1):
                if near != token and rule.skip_gram:
                    add(step, 0, notes, near * (2 * window + 1) + window + token - near, ONE)
                elif near != token:
                    add(step, 0, notes, near, ONE / np.float32(abs(near - token)))
            item = items[token]
            energy[item] += dot(step, 0, step, 0)
            add(vectors, item, step, 0, rate / np.sqrt(energy[item]))


@vector_kernel
def _window(visits: Positions, token: int, window: int) -> tuple[int, int, np.float32]:
    """The first and last token of the window, and its sum of 1 / distance."""
    first = last = token
    total = np.float32(0)
    for distance in range(1, window + 1):
        before = visits[max(token - distance, 0)] == visits[token] and token >= distance
        after = token + distance < len(visits) and visits[token + distance] == visits[token]
        first, last = first - before, last + after
        total += np.float32(before + after) / np.float32(distance)
    return first, last, total
