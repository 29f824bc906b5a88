"""What the ranking stage knows about items, and the rules in force."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from twinbeat.core.rows import UNKNOWN, Floats, Mask, Positions
from twinbeat.ranking.stored import StoredNeighbours


def by_popularity(by_text: Positions, popularity: Floats) -> Positions:
    return by_text[np.argsort(-popularity[by_text], kind="stable")]


@dataclass(frozen=True)
class Inventory:
    eligible: Mask
    text_rank: Positions
    """Each item's place in the order of id texts, which breaks ties."""
    popularity: Floats
    fillers: Positions
    """The eligible items, most popular first. `narrowed` leaves the others among them."""
    categories: Positions
    """A number below the number of items, or UNKNOWN for an item with no category."""
    new: Mask
    cap: int = 0
    """The most items of one category in a list, or 0 for no limit."""
    new_share: float = 0.0
    repeats: bool = False
    stored: StoredNeighbours | None = field(default=None, compare=False)

    @staticmethod
    def of(eligible: Mask, by_text: Positions, popularity: Floats) -> Inventory:
        """With no rules: `Rules.applied_to` adds them."""
        text_rank, order = np.argsort(by_text).astype(np.int32), by_popularity(by_text, popularity)
        categories, new = np.full_like(text_rank, UNKNOWN), np.zeros_like(eligible)
        return Inventory(eligible, text_rank, popularity, order[eligible[order]], categories, new)

    def only(self, allowed: Mask) -> Inventory:
        fillers = self.fillers.compress(allowed.take(self.fillers))
        return replace(self, eligible=self.eligible & allowed, fillers=fillers, stored=None)

    def narrowed(self, allowed: Mask) -> Inventory:
        """As `only`, but quick enough for one request, and the stored neighbours still count."""
        return replace(self, eligible=self.eligible & allowed)

    def full_categories(self, listed: Positions) -> tuple[int, ...]:
        """Those of which `listed` holds as many as the cap allows."""
        if not self.cap:
            return ()
        categories, counts = np.unique(self.categories[listed], return_counts=True)
        return tuple(categories[(categories != UNKNOWN) & (counts >= self.cap)].tolist())

    def without(self, categories: tuple[int, ...]) -> Inventory:
        if not self.cap or not categories:
            return self
        # Of its two ways, this is the one that compares with each of a few values in turn.
        return self.narrowed(np.isin(self.categories, categories, invert=True, kind="sort"))

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.eligible))

    @cached_property
    def items(self) -> Positions:
        """The eligible ones, by position."""
        return np.flatnonzero(self.eligible).astype(np.int32)
