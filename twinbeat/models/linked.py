"""Models whose scores are history weights times a sparse item-to-item table.

    score(b) = Σ weight(a) · link(a, b), over the items a of the history

Only a positive score is a recommendation: an item that the history speaks against, or says nothing
about, is left to the next model.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.borrowing import borrowing
from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import inline_kernel, kernel
from twinbeat.core.prefetch import prefetch_entry
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows, look_up
from twinbeat.core.scratch import TOTALS
from twinbeat.core.top_k import best_of_rows, entries_of, length_of, rows_of_keys, select
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Model
from twinbeat.models.packed_links import PackedLinks, unpack_row

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

NO_LINKS = Rows.of_lengths(np.empty(0, np.int64), np.empty(0), np.empty(0))
PACKED_FROM = 1 << 22
"""A fitted table with so many links is packed."""
USUAL_LINKS = 200
LINKS_AMONG_MANY = 150
MANY_ITEMS = 100_000


class Tables(NamedTuple):
    """An item's links are its row of each table."""

    fitted: Rows
    placed: Rows = NO_LINKS
    replaced: Mask = np.zeros(0, np.bool_)
    """The items whose fitted row no longer counts."""
    packed: PackedLinks = PackedLinks()
    """The fitted table, if it is a large one."""

    @property
    def height(self) -> int:
        return max(self.fitted.height, self.placed.height, len(self.packed.scales))

    def take(self, items: NDArray[Any]) -> Rows:
        return _take(self, np.ascontiguousarray(items, np.int32))


@dataclass(frozen=True)
class FittedLinks:
    links: Rows
    event_counts: Offsets
    """Of each item, at the fit."""
    packed: PackedLinks = field(default=PackedLinks(), kw_only=True)

    def compacted(self) -> Self:
        """A large table moves from `links` to `packed`. `tables` reads either."""
        if len(self.links.columns) < PACKED_FROM:
            return self
        return replace(self, links=NO_LINKS, packed=PackedLinks.of(self.links))

    @property
    def tables(self) -> Tables:
        return Tables(self.links, packed=self.packed)


@dataclass(frozen=True)
class PlacedLinks:
    links: Rows = NO_LINKS


class LinkedModel(Model):
    """A subclass gives `weights`, and fits a table of links. `place` may add further links.

    No pair may be in both tables. A table has a row, perhaps empty, for every position that it
    mentions.
    """

    fitted: FittedLinks
    placed: PlacedLinks

    @abstractmethod
    def weights(self, histories: Histories) -> Floats:
        """How much each entry of `histories.cells` counts."""

    @cached_property
    def tables(self) -> Tables:
        return self.fitted.tables._replace(placed=self.placed.links)

    def links_of(self, items: Positions) -> Rows:
        """Each item's row of the table, fitted and placed links together."""
        return self.tables.take(items)

    def awaiting_links(self, data: Dataset) -> Mask:
        """The items that the fit left without links, and whose `event_counts` have changed since.

        They are to be linked afresh at each placement, so that a removed event leaves no trace.
        """
        counts = look_up(self.fitted.event_counts, np.arange(data.n_items), 0)
        return self.unlinked(data.item_counts != counts)

    def unlinked(self, among: Mask) -> Mask:
        """Those of these items that the fit left without links."""
        items, unlinked = np.flatnonzero(among), among.copy()
        unlinked[items] = _lengths(self.fitted.tables, items.astype(np.int32)) == 0
        return unlinked

    def relinked(self, new: Mask, links: Rows, count: int) -> PlacedLinks:
        """With these links to and from the new items, in the place of their earlier ones."""
        earlier = self.placed.links
        kept = earlier.where(~new[earlier.owners] & ~new[earlier.columns])
        return PlacedLinks(best_of_rows(kept.padded(len(new)).beside(links), count))

    def propose(self, query: Query, depth: int) -> Rows:
        if (anchors := query.anchors) is not None:
            links = self.links_of(anchors)
            return links.where(links.values > 0)
        return propose_linked(self.tables, query.once(self, self._weighted), depth, self._totals())

    def score(self, query: Query, candidates: Rows) -> Floats:
        return score_linked(
            self.tables, query.once(self, self._weighted), candidates, self._totals()
        )

    def evidence(self, history: Histories, items: Positions) -> Rows:
        wanted = np.ascontiguousarray(items, np.int32)
        shares = _shares(self.tables, self._weighted(Query(history)), wanted, self._totals())
        order = np.lexsort((-shares.values, shares.owners))
        return Rows(shares.starts, shares.columns[order], shares.values[order])

    def summary(self) -> dict[str, Any]:
        fitted, packed = self.fitted.links, self.fitted.packed
        starts = packed.starts if len(packed.scales) else fitted.starts
        return {
            "linked_items": int(np.count_nonzero(np.diff(starts))),
            "links": len(fitted.columns) + packed.links,
            "placed_links": len(self.placed.links.columns),
        }

    def _weighted(self, query: Query) -> Rows:
        if query.anchors is not None:
            return query.cells
        seeds = self.seeds(query.histories)
        return seeds.cells.with_values(self.weights(seeds))

    def _totals(self) -> Floats:
        return TOTALS.zeros(self.tables.height)


def links_to_keep(setting: int | None, n_items: int) -> int:
    """A row's last links hardly change a list, and in a large catalogue they take much room."""
    return setting or (LINKS_AMONG_MANY if n_items > MANY_ITEMS else USUAL_LINKS)


def both_ways(outward: Rows, back: Floats, new: Mask, count: int) -> Rows:
    """The links from the new items, and for each other item its `count` best links `back`."""
    size = len(new)
    inward = transpose(outward.with_values(back).where(~new[outward.columns]), size)
    return best_of_rows(inward, min(count, size)).beside(outward)


def propose_linked(tables: Tables, histories: Rows, depth: int, totals: Floats) -> Rows:
    return _propose(tables, histories, min(depth, len(totals)), totals)


class Room(NamedTuple):
    """Where a kernel works on one history at a time."""

    columns: Positions
    values: Floats
    """These two hold one item's links."""
    met: Positions
    """The items whose totals the history has touched."""


@kernel
def _propose(tables: Tables, histories: Rows, depth: int, totals: Floats) -> Rows:
    """The `depth` best positive scores of each history."""
    room, reach = _room(tables, histories, len(totals))
    met, scores = room.met, np.empty(len(room.met), np.float32)
    starts = np.zeros(len(histories.starts), np.int64)
    keys = np.empty(np.minimum(reach, depth).sum() + len(met), np.int64)
    for row in range(len(reach)):
        size = _add_links(tables, histories, row, room, totals)
        for place in range(size):
            other = np.uint32(met[place])
            scores[place], totals[other] = totals[other], 0.0
        starts[row + 1] = starts[row] + select(met, scores[:size], depth, keys[starts[row] :])
    return rows_of_keys(starts, keys)


@kernel
def score_linked(tables: Tables, histories: Rows, candidates: Rows, totals: Floats) -> Floats:
    """Each candidate's score for its history, or NaN unless that is positive."""
    room, _ = _room(tables, histories, len(totals))
    scores = np.empty(len(candidates.columns), np.float32)
    for row in range(len(histories.starts) - 1):
        size = _add_links(tables, histories, row, room, totals)
        for entry in range(candidates.starts[row], candidates.starts[row + 1]):
            item = candidates.columns[entry]
            total = totals[item] if 0 <= item < len(totals) else np.float32(0)
            scores[entry] = total if total > 0 else np.nan
        for other in room.met[:size]:
            totals[np.uint32(other)] = 0.0
    return scores


@kernel
def _shares(tables: Tables, history: Rows, items: Positions, marks: Floats) -> Rows:
    """For each item b, the items a of one history with weight(a) · link(a, b) > 0, and that share.

    `marks` holds 1 + the last place of b among `items`, and `earlier` leads to its other places.
    """
    earlier, starts = np.zeros(len(items), np.int64), np.zeros(len(items) + 1, np.int64)
    for place, item in enumerate(items):
        if 0 <= item < len(marks):
            earlier[place], marks[item] = marks[item], place + 1
    cursors, (others, links, _) = np.zeros(len(items), np.int64), _room(tables, history, 0)[0]
    causes, shares = np.empty(0, np.int32), np.empty(0, np.float32)
    for filling in (False, True):  # The first pass only counts.
        for entry, cause in enumerate(history.columns):
            for link in range(_read_links(tables, cause, others, links, 0)):
                mark = np.int64(marks[np.uint32(others[link])])
                share = history.values[entry] * links[link]
                while mark and share > 0:
                    if filling:
                        causes[cursors[mark - 1]], shares[cursors[mark - 1]] = cause, share
                    cursors[mark - 1] += 1
                    mark = earlier[mark - 1]
        if not filling:
            for place in range(len(items)):
                starts[place + 1], cursors[place] = starts[place] + cursors[place], starts[place]
            causes, shares = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    for item in items:
        if 0 <= item < len(marks):
            marks[item] = 0.0
    return Rows(starts, causes, shares)


@borrowing
@kernel
def _add_links(tables: Tables, histories: Rows, row: int, room: Room, totals: Floats) -> int:
    """totals[b] += weight(a) · link(a, b), over the items a of one history.

    Returns how many items are `met`. A touched total of zero is kept as -0, so none is met twice.
    """
    (others, links, met), items, size = room, histories.columns, 0
    for entry in range(histories.starts[row], histories.starts[row + 1]):
        _prefetch_links(tables, items[min(entry + 1, len(items) - 1)])
        weight = histories.values[entry]
        for link in range(_read_links(tables, items[entry], others, links, 0)):
            other = np.uint32(others[link])
            before, met[np.uint64(size)] = np.float32(totals[other]), other
            size += before.view(np.int32) == 0
            after = before + weight * links[link]
            totals[other] = after if after != 0 else np.float32(-0.0)
    return size


@kernel
def _room(tables: Tables, histories: Rows, width: int) -> tuple[Room, Offsets]:
    """Also how many links leave each history, at most."""
    lengths = _lengths(tables, histories.columns)
    reach, longest, widest = np.zeros(len(histories.starts) - 1, np.int64), 0, 0
    for row in range(len(reach)):
        for entry in range(histories.starts[row], histories.starts[row + 1]):
            reach[row] += lengths[entry]
            longest = max(longest, lengths[entry])
        widest = max(widest, reach[row])
    met = np.empty(min(widest, width) + 1, np.int32)
    return Room(np.empty(longest, np.int32), np.empty(longest, np.float32), met), reach


@kernel
def _take(tables: Tables, items: Positions) -> Rows:
    starts, most = np.zeros(len(items) + 1, np.int64), _lengths(tables, items).sum()
    columns, values = np.empty(most, np.int32), np.empty(most, np.float32)
    for place, item in enumerate(items):
        starts[place + 1] = _read_links(tables, item, columns, values, starts[place])
    return Rows(starts, columns[: starts[-1]], values[: starts[-1]])


@kernel
def _lengths(tables: Tables, items: Positions) -> Offsets:
    """How many links each item has, at most."""
    (fitted, placed, _, packed), lengths = tables, np.empty(len(items), np.int64)
    for place, item in enumerate(items):
        lengths[place] = length_of(fitted, item) + length_of(placed, item) + length_of(packed, item)
    return lengths


@borrowing
@inline_kernel
def _read_links(tables: Tables, item: int, columns: Positions, values: Floats, size: int) -> int:
    """Append an item's links to the first `size` columns and values, and return their number."""
    fitted, placed, replaced, packed = tables
    if not (0 <= item < len(replaced) and replaced[item]):
        size = unpack_row(packed, item, columns, values, size)
        size = _copy_row(fitted, item, columns, values, size)
    return _copy_row(placed, item, columns, values, size)


@borrowing
@inline_kernel
def _copy_row(table: Rows, row: int, columns: Positions, values: Floats, size: int) -> int:
    for link in entries_of(table, row):
        columns[np.uint64(size)], values[np.uint64(size)] = table.columns[link], table.values[link]
        size += 1
    return size


@borrowing
@inline_kernel
def _prefetch_links(tables: Tables, item: int) -> None:
    starts, gaps, codes, scales, _ = tables.packed
    if 0 <= item < len(scales):
        prefetch_entry(scales, item)
        for entry in range(starts[item], starts[item + 1], 32):
            prefetch_entry(gaps, entry)
            prefetch_entry(codes, entry)
