"""Models whose scores are history weights times a sparse item-to-item table.

    score(b) = Σ weight(a) · link(a, b), over the items a of the history

Only a positive score is a recommendation: an item that the history speaks against, or says nothing
about, is left to the next model.
"""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import UNKNOWN, Floats, Mask, Offsets, Positions, Rows, look_up
from twinbeat.core.scratch import TOTALS
from twinbeat.core.top_k import best_of_rows, entries_of, rows_of_keys, select
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Model

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

NO_LINKS = Rows.of_lengths(np.empty(0, np.int64), np.empty(0), np.empty(0))


class Tables(NamedTuple):
    """An item's links are its row of each table."""

    fitted: Rows
    placed: Rows = NO_LINKS
    replaced: Mask = np.zeros(0, np.bool_)
    """The items whose fitted row no longer counts."""


@dataclass(frozen=True)
class FittedLinks:
    links: Rows
    event_counts: Offsets
    """Of each item, at the fit."""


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
        return Tables(self.fitted.links, self.placed.links)

    def links_of(self, items: Positions) -> Rows:
        """Each item's row of the table, fitted and placed links together."""
        tables = self.tables
        kept = np.where(look_up(tables.replaced, items, False), UNKNOWN, items)
        fitted, placed = tables.fitted.take(kept), tables.placed.take(items)
        return fitted.beside(placed) if len(placed.columns) else fitted

    def awaiting_links(self, data: Dataset) -> Mask:
        """The items that the fit left without links, and whose `event_counts` have changed since.

        They are to be linked afresh at each placement, so that a removed event leaves no trace.
        """
        counts = look_up(self.fitted.event_counts, np.arange(data.n_items), 0)
        return self.unlinked(data.item_counts != counts)

    def unlinked(self, among: Mask) -> Mask:
        """Those of these items that the fit left without links."""
        items, unlinked = np.flatnonzero(among), among.copy()
        unlinked[items] = self.fitted.links.lengths_of(items) == 0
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
        return propose_linked(self.tables, self._weighted(query), depth, self._totals())

    def score(self, query: Query, candidates: Rows) -> Floats:
        return score_linked(self.tables, self._weighted(query), candidates, self._totals())

    def evidence(self, history: Histories, items: Positions) -> Rows:
        wanted = np.ascontiguousarray(items, np.int32)
        shares = _shares(self.tables, self._weighted(Query(history)), wanted, self._totals())
        order = np.lexsort((-shares.values, shares.owners))
        return Rows(shares.starts, shares.columns[order], shares.values[order])

    def summary(self) -> dict[str, Any]:
        fitted, placed, _ = self.tables
        return {
            "linked_items": int(np.count_nonzero(fitted.lengths)),
            "links": len(fitted.columns),
            "placed_links": len(placed.columns),
        }

    def _weighted(self, query: Query) -> Rows:
        if query.anchors is not None:
            return query.cells
        seeds = self.seeds(query.histories)
        return seeds.cells.with_values(self.weights(seeds))

    def _totals(self) -> Floats:
        return TOTALS.zeros(max(self.tables.fitted.height, self.tables.placed.height))


def both_ways(outward: Rows, back: Floats, new: Mask, count: int) -> Rows:
    """The links from the new items, and for each other item its `count` best links `back`."""
    size = len(new)
    inward = transpose(outward.with_values(back).where(~new[outward.columns]), size)
    inward = best_of_rows(inward, min(count, size))
    return Rows.stack([inward, outward]).take(np.arange(size) + new * size)


def propose_linked(tables: Tables, histories: Rows, depth: int, totals: Floats) -> Rows:
    return _propose(tables, histories, min(depth, len(totals)), totals)


@kernel
def _propose(tables: Tables, histories: Rows, depth: int, totals: Floats) -> Rows:
    """The `depth` best positive scores of each history."""
    height = len(histories.starts) - 1
    reach = _reach(tables, histories)
    room = widest = 0
    for links in reach:
        room += min(links, depth)
        widest = max(widest, links)
    widest = min(widest, len(totals)) + 1
    met, scores = np.empty(widest, np.int32), np.empty(widest, np.float32)
    starts, keys = np.zeros(height + 1, np.int64), np.empty(room + widest, np.int64)
    for row in range(height):
        _add_links(tables, histories, row, totals)
        size = 0
        for number, table in enumerate((tables.fitted, tables.placed)):
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                for link in entries_of(table, _row(tables, number, item)):
                    other = np.uint32(table.columns[link])
                    met[np.uint64(size)], scores[np.uint64(size)] = other, totals[other]
                    size += totals[other] > 0
                    totals[other] = 0.0
        starts[row + 1] = starts[row] + select(met, scores[:size], depth, keys[starts[row] :])
    return rows_of_keys(starts, keys)


@kernel
def score_linked(tables: Tables, histories: Rows, candidates: Rows, totals: Floats) -> Floats:
    """Each candidate's score for its history, or NaN unless that is positive."""
    scores = np.empty(len(candidates.columns), np.float32)
    for row in range(len(histories.starts) - 1):
        _add_links(tables, histories, row, totals)
        for entry in range(candidates.starts[row], candidates.starts[row + 1]):
            item = candidates.columns[entry]
            scores[entry] = totals[item] if 0 <= item < len(totals) and totals[item] > 0 else np.nan
        for number, table in enumerate((tables.fitted, tables.placed)):
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                for link in entries_of(table, _row(tables, number, item)):
                    totals[np.uint32(table.columns[link])] = 0.0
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
    cursors = np.zeros(len(items), np.int64)
    causes, shares = np.empty(0, np.int32), np.empty(0, np.float32)
    for filling in (False, True):  # The first pass only counts.
        for entry, cause in enumerate(history.columns):
            for number, table in enumerate((tables.fitted, tables.placed)):
                for link in entries_of(table, _row(tables, number, cause)):
                    mark = np.int64(marks[np.uint32(table.columns[link])])
                    share = history.values[entry] * table.values[link]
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


@kernel
def _add_links(tables: Tables, histories: Rows, row: int, totals: Floats) -> None:
    """totals[b] += weight(a) · link(a, b), over the items a of one history."""
    for number, table in enumerate((tables.fitted, tables.placed)):
        for entry in range(histories.starts[row], histories.starts[row + 1]):
            weight = histories.values[entry]
            for link in entries_of(table, _row(tables, number, histories.columns[entry])):
                totals[np.uint32(table.columns[link])] += weight * table.values[link]


@kernel
def _reach(tables: Tables, histories: Rows) -> Offsets:
    """How many links leave each history."""
    reach = np.zeros(len(histories.starts) - 1, np.int64)
    for number, table in enumerate((tables.fitted, tables.placed)):
        for row in range(len(reach)):
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                reach[row] += len(entries_of(table, _row(tables, number, item)))
    return reach


@kernel
def _row(tables: Tables, number: int, item: int) -> int:
    """The item's row in the fitted table, which is number 0, or in the placed one."""
    replaced = number == 0 and 0 <= item < len(tables.replaced) and tables.replaced[item]
    return UNKNOWN if replaced else item
