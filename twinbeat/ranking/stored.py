"""The blend's best neighbours of each item, worked out ahead by the refresh."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.layers import Slots, newest_rows
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows

WIDTH = 32


@dataclass(frozen=True)
class NeighbourRows:
    """A row for each of the anchors, best first and padded with -1."""

    anchors: Positions
    items: Positions
    scores: Floats
    credits: NDArray[np.int8]
    release: Positions
    takers: Positions
    """The release that worked each row out, and how many takers its item had then."""

    def __len__(self) -> int:
        return len(self.anchors)

    def take(self, rows: Offsets) -> NeighbourRows:
        return NeighbourRows(*(table[rows] for table in vars(self).values()))

    def merged(self, newer: NeighbourRows) -> NeighbourRows:
        pairs = zip(vars(self).values(), vars(newer).values(), strict=True)
        kept = newest_rows(self.anchors, newer.anchors)
        return NeighbourRows(*(np.concatenate(pair)[kept] for pair in pairs))


@dataclass(frozen=True)
class StoredNeighbours:
    layers: list[NeighbourRows] = field(default_factory=list)
    known: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))
    """The items whose rows hold. For any other, the models are asked."""

    def read(self, anchors: Positions, eligible: Mask) -> tuple[Rows, Rows, Mask]:
        """Those still eligible, with scores and with credits; and whether each row was full."""
        items, scores, credits = (self.column(n, anchors) for n in ("items", "scores", "credits"))
        kept = np.where(eligible[items], items, -1)
        return Rows.of_table(kept, scores), Rows.of_table(kept, credits), items[:, -1] >= 0

    def row(self, anchor: int, eligible: Mask) -> list[tuple[int, float, int]]:
        """One anchor's items that are still eligible, each with its score and credit."""
        rows, row = self.layers[self._slots.layers[anchor]], self._slots.rows[anchor]
        columns = rows.items[row].tolist(), rows.scores[row].tolist(), rows.credits[row].tolist()
        allowed = eligible.data
        return [
            entry for entry in zip(*columns, strict=True) if entry[0] >= 0 and allowed[entry[0]]
        ]

    def column(self, name: str, anchors: NDArray[Any]) -> NDArray[Any]:
        """A field of `NeighbourRows`, for anchors that have a row."""
        layers, rows = self._slots.layers[anchors], self._slots.rows[anchors]
        first = getattr(self.layers[0], name)
        found = np.empty((len(anchors), *first.shape[1:]), first.dtype)
        for layer in np.unique(layers):
            found[layers == layer] = getattr(self.layers[layer], name)[rows[layers == layer]]
        return found

    def by_item(self, name: str) -> Positions:
        """The `release` or `takers` of each item's row, or 0."""
        numbers = np.zeros(len(self.known), np.int32)
        for rows in self.layers:
            numbers[rows.anchors] = getattr(rows, name)
        return numbers * self.known

    @cached_property
    def _slots(self) -> Slots:
        return Slots.of([rows.anchors for rows in self.layers], len(self.known))
