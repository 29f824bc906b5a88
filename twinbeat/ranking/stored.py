"""The blend's best neighbours of each item, worked out ahead by the refresh."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows

WIDTH = 32


class StoredNeighbours(NamedTuple):
    """A row for each item, best first and padded with -1."""

    items: Positions
    scores: Floats
    credits: NDArray[np.int8]
    known: Mask
    """The rows that hold. For any other item, the models are asked."""

    def read(self, anchors: Positions, eligible: Mask) -> tuple[Rows, Rows, Mask]:
        """Those still eligible, with scores and with credits; and whether each row was full."""
        starts, items, scores, credits, full = _read(*self[:3], anchors, eligible)
        return Rows(starts, items, scores), Rows(starts, items, credits), full

    def row(self, anchor: int, eligible: Mask) -> list[tuple[int, float, int]]:
        """One anchor's items that are still eligible, each with its score and credit."""
        items, allowed = self.items[anchor].tolist(), eligible.data
        entries = zip(
            items, self.scores[anchor].tolist(), self.credits[anchor].tolist(), strict=True
        )
        return [entry for entry in entries if entry[0] >= 0 and allowed[entry[0]]]


@kernel
def _read(
    items: Positions, scores: Floats, credits: NDArray[np.int8], anchors: Positions, eligible: Mask
) -> tuple[Offsets, Positions, Floats, Floats, Mask]:
    starts = np.zeros(len(anchors) + 1, np.int64)
    kept = np.empty(len(anchors) * WIDTH, np.int32)
    kept_scores, kept_credits = np.empty(len(kept), np.float32), np.empty(len(kept), np.float32)
    full = np.empty(len(anchors), np.bool_)
    size = 0
    for row, anchor in enumerate(anchors):
        for place, item in enumerate(items[anchor]):
            if item >= 0 and eligible[item]:
                kept[size], kept_scores[size] = item, scores[anchor, place]
                kept_credits[size] = credits[anchor, place]
                size += 1
        starts[row + 1], full[row] = size, items[anchor, WIDTH - 1] >= 0
    return starts, kept[:size], kept_scores[:size], kept_credits[:size], full
