"""Models whose scores are history weights times a sparse item-to-item table.

    score(b) = Σ weight(a) · link(a, b), over the items a of the history

Only a positive score is a recommendation: an item that the history speaks against, or says nothing
about, is left to the next model.
"""

from __future__ import annotations

import threading
from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from twinbeat.grouping import transpose
from twinbeat.kernels import kernel
from twinbeat.models.base import Model, SettingsT
from twinbeat.neighbours.selection import best_of_rows, rows_of_keys, select
from twinbeat.query import Anchors, Histories, Query
from twinbeat.rows import Arrays, Floats, Mask, Offsets, Positions, Rows, look_up

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset

LINKS = "links"
NO_LINKS = Rows.of_lengths(np.empty(0, np.int64), np.empty(0), np.empty(0))

Tables = tuple[Rows, Rows]


class LinkedModel(Model[SettingsT]):
    """A subclass gives `weights`, and its table as `table.pack(LINKS)` among the fitted arrays.

    `place` may pack further links under the same name; no pair may be in both tables. A table has
    a row, perhaps empty, for every position that it mentions.
    """

    @abstractmethod
    def weights(self, histories: Histories) -> Floats:
        """How much each entry of `histories.cells` counts."""

    @cached_property
    def tables(self) -> Tables:
        return table_of(self.fitted), table_of(self.placed)

    def links_of(self, items: Positions) -> Rows:
        """Each item's row of the table, fitted and placed links together."""
        fitted, placed = (table.take(items) for table in self.tables)
        return fitted.beside(placed) if len(placed.columns) else fitted

    def awaiting_links(self, data: Dataset) -> Mask:
        """The items that the fit left without links, and whose `event_counts` have changed since.

        They are to be linked afresh at each placement, so that a removed event leaves no trace.
        """
        items = np.arange(data.n_items)
        unlinked = look_up(self.tables[0].lengths, items, 0) == 0
        changed = data.item_counts != look_up(self.fitted["event_counts"], items, 0)
        return np.asarray(unlinked & changed)

    def propose(self, query: Query, depth: int) -> Rows:
        if isinstance(query, Anchors):
            links = self.links_of(query.items)
            return links.where(links.values > 0)
        totals = self._totals()
        return _propose(self.tables, self._weighted(query), min(depth, len(totals)), totals)

    def score(self, query: Query, candidates: Rows) -> Floats:
        return _score(self.tables, self._weighted(query), candidates, self._totals())

    def evidence(self, history: Histories, items: Positions) -> Rows:
        taken = self._weighted(history)
        links = self.links_of(taken.columns)
        shares = links.values * taken.values[links.owners]
        helping = np.flatnonzero((shares > 0) & np.isin(links.columns, items))
        helping = helping[np.lexsort((-shares[helping], links.columns[helping]))]
        targets, wanted = np.unique(items, return_inverse=True)
        starts = np.append(np.searchsorted(links.columns[helping], targets), len(helping))
        return Rows(starts, taken.columns[links.owners[helping]], shares[helping]).take(wanted)

    def summary(self) -> dict[str, Any]:
        fitted, placed = self.tables
        return {
            "linked_items": int(np.count_nonzero(fitted.lengths)),
            "links": len(fitted.columns),
            "placed_links": len(placed.columns),
        }

    def _weighted(self, query: Query) -> Rows:
        if isinstance(query, Anchors):
            return query.cells
        return query.cells.with_values(self.weights(query))

    def _totals(self) -> Floats:
        """This thread's zero for every item. Kernels clear just what they touched."""
        width = max(table.height for table in self.tables)
        if len(_scratch.totals) < width:
            _scratch.totals = np.zeros(width, np.float32)
        return _scratch.totals


def both_ways(outward: Rows, back: Floats, new: Mask, count: int) -> Rows:
    """The links from the new items, and for each other item its `count` best links `back`."""
    size = len(new)
    inward = transpose(outward.with_values(back).where(~new[outward.columns]), size)
    inward = best_of_rows(inward, min(count, size))
    return Rows.stack([inward, outward]).take(np.arange(size) + new * size)


class _Scratch(threading.local):
    totals: Floats = np.zeros(0, np.float32)


_scratch = _Scratch()


def table_of(arrays: Arrays) -> Rows:
    return Rows.unpack(NO_LINKS.pack(LINKS) | arrays, LINKS)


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
        for table in tables:
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                for link in _links(table, item):
                    other = np.uint32(table.columns[link])
                    met[np.uint64(size)], scores[np.uint64(size)] = other, totals[other]
                    size += totals[other] > 0
                    totals[other] = 0.0
        starts[row + 1] = starts[row] + select(met, scores[:size], depth, keys[starts[row] :])
    return rows_of_keys(starts, keys)


@kernel
def _score(tables: Tables, histories: Rows, candidates: Rows, totals: Floats) -> Floats:
    """Each candidate's score for its history, or NaN unless that is positive."""
    scores = np.empty(len(candidates.columns), np.float32)
    for row in range(len(histories.starts) - 1):
        _add_links(tables, histories, row, totals)
        for entry in range(candidates.starts[row], candidates.starts[row + 1]):
            item = candidates.columns[entry]
            scores[entry] = totals[item] if 0 <= item < len(totals) and totals[item] > 0 else np.nan
        for table in tables:
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                for link in _links(table, item):
                    totals[np.uint32(table.columns[link])] = 0.0
    return scores


@kernel
def _add_links(tables: Tables, histories: Rows, row: int, totals: Floats) -> None:
    """totals[b] += weight(a) · link(a, b), over the items a of one history."""
    for table in tables:
        for entry in range(histories.starts[row], histories.starts[row + 1]):
            weight = histories.values[entry]
            for link in _links(table, histories.columns[entry]):
                totals[np.uint32(table.columns[link])] += weight * table.values[link]


@kernel
def _reach(tables: Tables, histories: Rows) -> Offsets:
    """How many links leave each history."""
    reach = np.zeros(len(histories.starts) - 1, np.int64)
    for table in tables:
        for row in range(len(reach)):
            for item in histories.columns[histories.starts[row] : histories.starts[row + 1]]:
                reach[row] += len(_links(table, item))
    return reach


@kernel
def _links(table: Rows, item: int) -> range:
    """The entries of an item's row; none if the table does not know it."""
    if 0 <= item < len(table.starts) - 1:
        return range(np.uint64(table.starts[item]), np.uint64(table.starts[item + 1]))
    return range(np.uint64(0), np.uint64(0))
