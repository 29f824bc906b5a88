"""Tables that are a base and its changes: a list of layers, in which a later row replaces another.

Changes are merged only with earlier ones of about their size. So layers stay few, a row is
rewritten only a few times, and the base never is.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import UNKNOWN, Offsets, Positions

GROWTH = 4
"""Each layer above the base is more than this many times as large as the next."""


class Layer(Protocol):
    def __len__(self) -> int: ...

    def merged(self, newer: Self) -> Self: ...


LayerT = TypeVar("LayerT", bound=Layer)


def pushed(layers: Sequence[LayerT], new: LayerT) -> list[LayerT]:
    kept = list(layers)
    if kept and not len(new):
        return kept
    while len(kept) > 1 and len(kept[-1]) <= GROWTH * len(new):
        new = kept.pop().merged(new)
    return [*kept, new]


def newest_rows(*keys: NDArray[Any]) -> Offsets:
    """Of some layers' rows end to end, the last with each key, by rising key."""
    backwards = np.concatenate(keys)[::-1]
    return len(backwards) - 1 - np.unique(backwards, return_index=True)[1]


class Slots(NamedTuple):
    """For each position, the layer that has its row, or UNKNOWN; and the row."""

    layers: NDArray[np.int8]
    rows: Positions

    @staticmethod
    def of(positions: Sequence[Positions], size: int) -> "Slots":
        slots = Slots(np.full(size, UNKNOWN, np.int8), np.zeros(size, np.int32))
        for layer, own in enumerate(positions):
            slots.layers[own], slots.rows[own] = layer, np.arange(len(own), dtype=np.int32)
        return slots
