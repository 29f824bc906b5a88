"""The two questions a model is asked, always in batches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Positions, Rows
from twinbeat.data.histories import Histories


@dataclass(frozen=True)
class Anchors:
    """Items whose neighbours are wanted. Positions may be newer than the model that is asked."""

    items: Positions

    def __len__(self) -> int:
        return len(self.items)

    def take(self, rows: NDArray[Any]) -> "Anchors":
        return Anchors(self.items[rows])

    @property
    def askers(self) -> Positions:
        return self.items

    @cached_property
    def cells(self) -> Rows:
        """Each item as a history of its own."""
        size = len(self.items)
        return Rows(np.arange(size + 1), self.items, np.ones(size, np.float32))

    @property
    def excluded(self) -> Rows:
        return self.cells


Query: TypeAlias = Histories | Anchors
