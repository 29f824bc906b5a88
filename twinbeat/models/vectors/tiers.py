"""A model's item vectors, in two tiers under one index.

The model version holds those of the fit. The release holds the ones that were added or replaced
since, so that a refresh costs what is new. An item with no vector reads as a row of zeros.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbeat.core.bitmaps import Bitmap, count, has_each, packed, resized
from twinbeat.core.rows import Floats, Mask, Positions, Rows
from twinbeat.models.vectors.index import Index
from twinbeat.models.vectors.scan import scan
from twinbeat.models.vectors.search import Scope, search
from twinbeat.models.vectors.table import Table, Tables, dots_in, lengths_of, vectors_in

MOST_RECENT_BYTES = 1 << 21
MOST_GROWTH = 4
"""An index is made anew once it holds this many times the vectors that it was made for."""
FEW_QUERIES = 8
"""For more than these, an exact search is quicker by matrix products."""
READ_A_RESULT, LISTS_READ = 24, 4
"""How far a brief search reads."""
LEAST_READ = 1024
LEAST_READ_UNDER_A_FILTER = 2048
"""Slack is tuned without a filter, and the items that one leaves may all lie far from the query."""
EVERYTHING: Mask = np.zeros(0, np.bool_)


class FittedTier(NamedTuple):
    table: Table
    lists: Index

    @staticmethod
    def of(
        vectors: Floats, exact_up_to: int, seed: int, items: Positions | None = None
    ) -> "FittedTier":
        """A row for each of these distinct items, or else for each position. Zeros are dropped."""
        vectors = np.ascontiguousarray(vectors, np.float32)
        lengths = lengths_of(vectors)
        rows = np.flatnonzero(lengths)
        large = np.count_nonzero(np.isfinite(lengths[rows])) > exact_up_to
        index = Index.of(vectors, lengths, seed) if large else Index.none(vectors.shape[1])
        owners = rows.astype(np.int32) if items is None else items[rows]
        return FittedTier(Table.of(owners, vectors, rows, index), index)

    @property
    def width(self) -> int:
        return int(self.table.codes.shape[1])

    @property
    def present(self) -> Mask:
        """Over the positions, as far as the last one that has a vector."""
        return self.table.row_map.mask

    def vectors_of(self, items: Positions) -> Floats:
        return vectors_in((self.table,), np.ascontiguousarray(items, np.int32))


class Tuning(NamedTuple):
    item_slack: float = 0.5
    user_slack: float = 0.5
    """See `twinbeat.models.vectors.search`."""
    changes_left: int = 0
    """It is due again once so many items have been placed, or have changed their eligibility."""


class PlacedTier(NamedTuple):
    settled: Table
    recent: Table
    """It is small, since each placement copies it. When it is full, it joins the settled one."""
    findable: Bitmap
    """For the fitted table and these two, the items that are eligible and in no later table."""
    tuning: Tuning = Tuning()
    reindexed: FittedTier | None = None
    """Stands in for the fitted tier, once the placed vectors have outgrown its index."""

    @staticmethod
    def empty(fitted: FittedTier) -> "PlacedTier":
        none = fitted.table.emptied()
        return PlacedTier(none, none, findable_in((none, none), fitted.table.row_map.held))

    @property
    def items(self) -> Positions:
        recent = self.recent.items
        return np.append(self.settled.items, recent[~self.settled.holds(recent)])

    def holds(self, items: Positions) -> Mask:
        return self.settled.holds(items) | self.recent.holds(items)


@dataclass(frozen=True)
class Tiers:
    fitted: FittedTier
    placed: PlacedTier

    @property
    def approximate(self) -> bool:
        return bool(self._base.lists.size)

    @property
    def live_items(self) -> Positions:
        """Those that a search may find."""
        listed = (table.items[: table.starts[-1]] for table in self._tables)
        pairs = zip(listed, self.placed.findable, strict=True)
        return np.concatenate([items[has_each(findable, items)] for items, findable in pairs])

    def placing(
        self, items: Positions, vectors: Floats, eligible: Mask, exact_up_to: int
    ) -> PlacedTier:
        """With these vectors for these distinct items, on top of the earlier placements."""
        earlier, index = self.placed, self._base.lists
        vectors = np.ascontiguousarray(vectors, np.float32)
        arrivals = Table.of(items, vectors, np.arange(len(items)), index)
        settled, recent = earlier.settled, earlier.recent.under(arrivals)
        if recent.codes.nbytes > MOST_RECENT_BYTES:
            settled, recent = settled.under(recent), recent.emptied()
        findable = findable_in((settled, recent), packed(eligible))
        flips = count(findable[-1] ^ resized(earlier.findable[-1], findable.shape[1]))
        left = earlier.tuning.changes_left - len(items) - flips
        if np.array_equal(findable, earlier.findable):
            findable = earlier.findable
        tuning = earlier.tuning._replace(changes_left=max(left, 0))
        later = Tiers(self.fitted, PlacedTier(settled, recent, findable, tuning, earlier.reindexed))
        outgrown = later._size > max(exact_up_to, MOST_GROWTH * index.size)
        return later._reindexed() if outgrown else later.placed

    def vectors_of(self, items: Positions) -> Floats:
        return vectors_in(self._tables, np.ascontiguousarray(items, np.int32))

    def search(
        self,
        vectors: Floats,
        depth: int,
        slack: float = np.inf,
        eligible: Mask = EVERYTHING,
        margin: bool = True,
        brief: bool = False,
    ) -> Rows:
        """The best dot products of each vector. Without `slack`, the search is exact.

        With the `margin`, it reads on where the slack alone would have stopped it after a few. A
        `brief` one gives up early on a query that nothing is close to, and would read everything.
        """
        vectors, depth = np.ascontiguousarray(vectors, np.float32), min(depth, self._size)
        scope = Scope(self.placed.findable, np.ascontiguousarray(eligible))
        if not depth:
            return Rows.repeating(np.empty(0), np.empty(0), len(vectors))
        if len(vectors) > FEW_QUERIES and (slack == np.inf or not self.approximate):
            found = scan(self._tables, scope, vectors, depth)
        else:
            least = LEAST_READ_UNDER_A_FILTER if len(eligible) else LEAST_READ
            least *= margin and self.approximate
            index = self._base.lists
            most = READ_A_RESULT * depth + LISTS_READ * index.lists  # √n lists, of √n vectors each.
            reads = least, most if brief and self.approximate else self._size + 1
            found = search(self._tables, index, scope, vectors, depth, slack, reads)
        # Each way rounds differently, and a score must not depend on the way.
        return Rows(found.starts, found.columns, dots_in(self._tables, vectors, found))

    def dots(self, vectors: Floats, candidates: Rows) -> Floats:
        return dots_in(self._tables, np.ascontiguousarray(vectors, np.float32), candidates)

    @cached_property
    def _base(self) -> FittedTier:
        return self.placed.reindexed or self.fitted

    @cached_property
    def _tables(self) -> Tables:
        return self._base.table, self.placed.settled, self.placed.recent

    @cached_property
    def _size(self) -> int:
        """Replaced vectors count too."""
        return sum(int(table.starts[-1]) for table in self._tables)

    def _reindexed(self) -> PlacedTier:
        old = self.fitted.table, *self._tables[1:]
        vectors = np.concatenate([table.vectors_at(slice(None)) for table in old])
        index = Index.of(vectors, lengths_of(vectors), seed=0)
        edges = np.cumsum([len(table.items) for table in old])
        fitted, settled, recent = (
            Table.of(table.items, own, np.arange(len(own)), index)
            for table, own in zip(old, np.split(vectors, edges[:-1]), strict=True)
        )
        return PlacedTier(
            settled, recent, self.placed.findable, Tuning(), FittedTier(fitted, index)
        )


def findable_in(placed: Tables, eligible: Bitmap) -> Bitmap:
    findable = [eligible]
    for table in reversed(placed):
        findable.append(findable[-1] & ~resized(table.row_map.held, len(eligible)))
    return np.stack(findable[::-1])
