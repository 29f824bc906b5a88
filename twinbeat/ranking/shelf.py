"""What the ranking stage knows about items."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from twinbeat.rows import Arrays, Floats, Mask, Positions


@dataclass(frozen=True)
class Shelf:
    eligible: Mask
    text_rank: Positions
    """Each item's place in the order of id texts, which breaks ties."""
    popularity: Floats
    fillers: Positions
    """The eligible items, most popular first."""

    @staticmethod
    def of(eligible: Mask, by_text: Positions, popularity: Floats) -> Shelf:
        text_rank = np.argsort(by_text).astype(np.int32)
        order = by_text[np.argsort(-popularity[by_text], kind="stable")]
        return Shelf(eligible, text_rank, popularity, order[eligible[order]])

    @staticmethod
    def unpack(arrays: Arrays) -> Shelf:
        return Shelf(*(arrays[field.name] for field in fields(Shelf)))

    def pack(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def only(self, allowed: Mask) -> Shelf:
        fillers = self.fillers[allowed[self.fillers]]
        return replace(self, eligible=self.eligible & allowed, fillers=fillers)

    @cached_property
    def eligible_share(self) -> float:
        return max(len(self.fillers), 1) / max(len(self.eligible), 1)
