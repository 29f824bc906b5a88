"""Vectors for new items, from the trained items beside them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.rows import Doubles, Floats, Offsets, Positions, Rows


def fold_in(
    visits: Rows, items: Positions, known: Callable[[Positions], Floats], window: int
) -> Floats:
    """For each of these sorted items, the mean direction and the mean length of its context.

    Its context is the `window` nearest items with a vector on each side of each occurrence, each
    weighing 1 / distance. An item without context gets zeros.
    """
    others, words = np.unique(visits.columns, return_inverse=True)
    vectors = known(others)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    # Summing these rows sums the directions, the lengths and the weights at once.
    terms = np.hstack([_ratio(vectors, lengths), lengths, np.ones_like(lengths)])
    slots = np.where(np.isin(others, items), np.searchsorted(items, others), -1)
    context = np.flatnonzero(lengths[words, 0])
    sums = _context_sums(visits.starts, words, context, slots, terms, len(items), window)
    directions, length, weight = sums[:, :-2], sums[:, -2:-1], sums[:, -1:]
    sizes = np.linalg.norm(directions, axis=1, keepdims=True)
    return _ratio(directions * length, sizes * weight)


def _ratio(above: NDArray[Any], below: NDArray[Any]) -> Floats:
    return np.asarray(above / np.where(below > 0, below, 1), np.float32)


@vector_kernel
def _context_sums(
    starts: Offsets,
    words: Offsets,
    context: Offsets,
    slots: Offsets,
    terms: Floats,
    height: int,
    window: int,
) -> Doubles:
    """Σ terms[word] / distance for each slot. `context` lists the entries that may count."""
    sums = np.zeros((height, terms.shape[1]))
    passed = 0
    for visit in range(len(starts) - 1):
        for entry in range(starts[visit], starts[visit + 1]):
            passed += passed < len(context) and context[passed] == entry
            slot = slots[words[entry]]
            for near in context[max(passed - window, 0) : passed + window]:
                if slot >= 0 and starts[visit] <= near < starts[visit + 1]:
                    for axis in range(terms.shape[1]):
                        sums[slot, axis] += terms[words[near], axis] / abs(near - entry)
    return sums
