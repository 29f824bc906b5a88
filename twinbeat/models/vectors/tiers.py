"""A model's item vectors, in two tiers, each with an index of its own once it is large.

The model version holds those of the fit. The release holds the ones that were added or replaced
since, so that a refresh costs what is new. An item with no vector has a row of zeros.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.prefetch import AHEAD, prefetch, prefetch_entry
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows, look_up
from twinbeat.models.vectors.index import NO_INDEX, Bytes, Searcher, build_index

FIRST_PROBES = 4


class FittedTier(NamedTuple):
    vectors: Floats
    """A row for each position."""
    present: Mask
    lists: Bytes
    """The index, if there is one."""

    @staticmethod
    def of(vectors: Floats, exact_up_to: int, seed: int) -> "FittedTier":
        vectors = np.ascontiguousarray(vectors, np.float32)
        present = np.asarray(vectors.any(axis=1))
        lists = build_index(vectors, seed) if present.sum() > exact_up_to else NO_INDEX
        return FittedTier(vectors, present, lists)


class PlacedTier(NamedTuple):
    items: Positions
    vectors: Floats
    slots: Positions
    """For each position, its row here, or -1."""
    lists: Bytes
    live: Mask
    fitted_live: Mask
    """Which rows of this tier, and of the fitted one, a search may find."""
    item_probes: int = FIRST_PROBES
    user_probes: int = FIRST_PROBES
    """How many of an index's lists a search reads."""

    @staticmethod
    def empty(fitted: FittedTier) -> "PlacedTier":
        none = np.zeros(0, np.int32)
        return PlacedTier(none, fitted.vectors[:0], none, NO_INDEX, none > 0, fitted.present)


@dataclass(frozen=True)
class Tiers:
    fitted: FittedTier
    placed: PlacedTier

    @property
    def approximate(self) -> bool:
        return bool(len(self.fitted.lists) or len(self.placed.lists))

    @property
    def live_items(self) -> Offsets:
        placed = self.placed
        return np.append(np.flatnonzero(placed.fitted_live), placed.items[placed.live])

    def placing(
        self, items: Positions, vectors: Floats, eligible: Mask, exact_up_to: int
    ) -> PlacedTier:
        """With these vectors for these distinct items, on top of the earlier placements."""
        fitted, earlier = self.fitted, self.placed
        kept = ~np.isin(earlier.items, items)
        items = np.concatenate([earlier.items[kept], items]).astype(np.int32)
        vectors = np.concatenate([earlier.vectors[kept], vectors], dtype=np.float32)
        present, fitted_size = vectors.any(axis=1), len(fitted.vectors)
        slots = np.full(max(len(eligible), fitted_size), -1, np.int32)
        slots[items] = np.arange(len(items))
        was_fitted = fitted.present & look_up(eligible, np.arange(fitted_size), False)
        return earlier._replace(
            items=items,
            vectors=vectors,
            slots=slots,
            lists=build_index(vectors, 0, fitted.lists)
            if present.sum() > exact_up_to
            else NO_INDEX,
            live=present & eligible[items],
            fitted_live=was_fitted & (slots[:fitted_size] < 0),
        )

    def vectors_of(self, items: Positions) -> Floats:
        vectors = look_up(self.fitted.vectors, items, 0)
        if len(self.placed.items):
            slots = look_up(self.placed.slots, items, -1)
            vectors[slots >= 0] = self.placed.vectors[slots[slots >= 0]]
        return vectors

    def search(
        self, vectors: Floats, depth: int, probes: int | None, eligible: Mask | None = None
    ) -> Rows:
        """The best dot products of each vector. Without `probes`, the search is exact."""
        fitted, placed = self._searchers
        allowed = None if eligible is None else eligible[self.placed.items]
        old = fitted.search(vectors, depth, probes, eligible)
        new = placed.search(vectors, depth, probes, allowed)
        items: Offsets = np.hstack([old, look_up(self.placed.items, new, -1)])
        items[~vectors.any(axis=1)] = -1
        found = Rows.of_table(items, items)
        scores = np.full(items.shape, -np.inf, np.float32)
        scores[items >= 0] = self.dots(vectors, found)
        if items.shape[1] > depth:  # Each tier gave its own best.
            best = np.argpartition(scores, -depth, axis=1)[:, -depth:]
            return Rows.of_table(*(np.take_along_axis(table, best, 1) for table in (items, scores)))
        return Rows.of_table(items, scores)

    def dots(self, vectors: Floats, candidates: Rows) -> Floats:
        placed = self.placed
        return _dots(vectors, candidates, self.fitted.vectors, placed.slots, placed.vectors)

    @cached_property
    def _searchers(self) -> tuple[Searcher, Searcher]:
        fitted, placed = self.fitted, self.placed
        return (
            Searcher(fitted.vectors, placed.fitted_live, fitted.lists),
            Searcher(placed.vectors, placed.live, placed.lists),
        )


@vector_kernel
def _dots(
    queries: Floats, candidates: Rows, fitted: Floats, slots: Positions, placed: Floats
) -> Floats:
    """One pair at a time, so that a score does not depend on its batch and equal vectors tie."""
    scores = np.full(len(candidates.columns), np.nan, np.float32)
    for row in range(len(queries)):
        for entry in range(candidates.starts[row], candidates.starts[row + 1]):
            item = candidates.columns[entry]
            coming = candidates.columns[min(entry + AHEAD, len(scores) - 1)]
            prefetch_entry(slots, coming)
            prefetch(fitted, coming)
            if 0 <= item < len(slots) and (slots[item] >= 0 or item < len(fitted)):
                vector = placed[slots[item]] if slots[item] >= 0 else fitted[item]
                total = np.float32(0)
                for axis in range(len(vector)):
                    total += queries[row, axis] * vector[axis]
                if total != 0 or (vector.any() and queries[row].any()):
                    scores[entry] = total
    return scores
