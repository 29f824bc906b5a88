"""Models that score by the dot product of vectors.

Vectors live in two tiers, each with an index of its own once it is large. The model version holds
those of the fit. The release holds the ones that were added or replaced since, so that a refresh
costs what is new. An item with no vector has a row of zeros, and is never proposed.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from pydantic import Field

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.lanes import AHEAD, prefetch, prefetch_entry
from twinbeat.core.rows import Arrays, Floats, Mask, Offsets, Positions, Rows, look_up
from twinbeat.core.schema import Section
from twinbeat.data.histories import Histories
from twinbeat.data.query import Anchors, Query
from twinbeat.models.base import Arrivals, Model
from twinbeat.models.preparation import type_weights
from twinbeat.models.vectors.index import NO_INDEX, Searcher, build_index

RECALL_AT = 10
RECALL_AT_FOR_USERS = 30
"""Deeper, because the first results are often items that the user has taken."""
RECALL_SAMPLE = 200
RECALL_AIM = 0.975
MOST_PROBES = 1 << 14
MOST_UNORDERED = 500
LEAST_COSINE = 0.1
"""Unrelated vectors are slightly close as often as not."""
LEAST_CLOSENESS = 0.5
"""As a share of the closest item's."""


class VectorSettings(Section):
    recent: int = Field(20, ge=1, description="How many of a user's newest items make their list.")
    exact_up_to: int = Field(20_000, ge=100, description="More vectors than this get an index.")


VectorSettingsT = TypeVar("VectorSettingsT", bound=VectorSettings)


def store_vectors(vectors: Floats, settings: VectorSettings, seed: int) -> Arrays:
    """For `fit` to return among its arrays. `vectors` has a row for each position."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    present = np.asarray(vectors.any(axis=1))
    index = build_index(vectors, seed) if present.sum() > settings.exact_up_to else NO_INDEX
    return {"vectors": vectors, "present": present, "index": index}


class EmbeddedModel(Model[VectorSettingsT]):
    """A subclass returns `store_vectors(...)` from `fit`, and `place_vectors(...)` from `place`."""

    def place_vectors(self, items: Positions, vectors: Floats, arrivals: Arrivals) -> Arrays:
        """Give these distinct items these vectors, on top of the earlier placements."""
        model = self.with_vectors(items, vectors, arrivals.eligible)
        if not model._approximate:
            return model.placed
        # A user's vector lies between items, so it may need more lists than an item's.
        histories = arrivals.data.histories
        users = histories.take(_sample(np.flatnonzero(histories.cells.lengths), seed=0))
        probes = [
            model._enough_probes(model._sampled_anchors(seed=0), RECALL_AT),
            model._enough_probes(users, RECALL_AT_FOR_USERS),
        ]
        return model.placed | {"probes": np.array(probes)}

    def with_vectors(self, items: Positions, vectors: Floats, eligible: Mask) -> Self:
        earlier = self.placed.get("items", items[:0])
        kept = ~np.isin(earlier, items)
        items = np.concatenate([earlier[kept], items]).astype(np.int32)
        earlier_vectors = self.placed.get("vectors", self.fitted["vectors"][:0])
        vectors = np.concatenate([earlier_vectors[kept], vectors], dtype=np.float32)
        present, fitted_size = vectors.any(axis=1), len(self.fitted["vectors"])
        slots = np.full(max(len(eligible), fitted_size), -1, np.int32)
        slots[items] = np.arange(len(items))
        was_fitted = self.fitted["present"] & look_up(eligible, np.arange(fitted_size), False)
        large = present.sum() > self.settings.exact_up_to
        placed = {
            "items": items,
            "vectors": vectors,
            "slots": slots,
            "index": build_index(vectors, 0, self.fitted["index"]) if large else NO_INDEX,
            "live": present & eligible[items],
            "fitted_live": was_fitted & (slots[:fitted_size] < 0),
            "probes": self.placed.get("probes", np.array([4])),
        }
        return replace(self, placed=placed)

    def vectors_of(self, items: Positions) -> Floats:
        vectors = look_up(self.fitted["vectors"], items, 0)
        if len(self.placed.get("items", ())):
            slots = look_up(self.placed["slots"], items, -1)
            vectors[slots >= 0] = self.placed["vectors"][slots[slots >= 0]]
        return vectors

    def anchor_vectors(self, items: Positions) -> Floats:
        """What an item searches with, for a model in which that differs from what is found."""
        return self.vectors_of(items)

    def history_vectors(self, histories: Histories) -> Floats:
        recent = self.history_weights(histories)
        return _weighted_means(recent, self.anchor_vectors(recent.columns))

    def history_weights(self, histories: Histories) -> Rows:
        """The `recent` items that make a user's vector, the n-th newest weighing 1 / √n.

        Where order means nothing, more of the items count, and all alike.
        """
        cells = histories.cells
        from_end = np.repeat(cells.lengths, cells.lengths) - cells.places
        weights = type_weights(cells, self.kind) * from_end ** (-0.5 * histories.ordered)
        return cells.with_values(weights).where(from_end <= self._reach(histories))

    def propose(self, query: Query, depth: int) -> Rows:
        return self._search(self._query_vectors(query), depth, self._probes(query))

    def propose_among(self, query: Query, depth: int, eligible: Mask) -> Rows:
        return self._search(self._query_vectors(query), depth, None, eligible)

    def score(self, query: Query, candidates: Rows) -> Floats:
        return self._dots(self._query_vectors(query), candidates)

    def evidence(self, history: Histories, items: Positions) -> Rows:
        """A recent item that is close to the listed one contributes its weight · closeness."""
        _, recent, weights = self.history_weights(self.seeds(history))
        listed, taken = self.vectors_of(items), self.anchor_vectors(recent)
        closeness = np.einsum("id,jd->ij", listed, taken)
        squares = np.einsum("id,id->i", listed, listed)[:, None] * np.einsum(
            "jd,jd->j", taken, taken
        )
        closest = closeness.max(axis=1, keepdims=True, initial=0)
        close = closeness >= np.maximum(LEAST_COSINE * np.sqrt(squares), LEAST_CLOSENESS * closest)
        shares = closeness * close * weights
        order = np.argsort(-shares, axis=1, kind="stable")
        shares = np.take_along_axis(shares, order, 1)
        return Rows.of_table(np.where(shares > 0, recent[order], -1), shares)

    def index_recall(self, seed: int) -> float:
        anchors = self._sampled_anchors(seed)
        return self._recall_meter(anchors, RECALL_AT)(self._probes(anchors))

    def summary(self) -> dict[str, Any]:
        return {
            "vectors": int(self.fitted["present"].sum()),
            "items_placed": len(self.placed.get("items", ())),
            "index": "approximate" if self._approximate else "exact",
        }

    @property
    def _approximate(self) -> bool:
        return bool(len(self.fitted["index"]) or len(self.placed.get("index", ())))

    @cached_property
    def _tiers(self) -> tuple[Searcher, Searcher]:
        fitted, placed = self.fitted, self.placed
        return (
            Searcher(fitted["vectors"], placed["fitted_live"], fitted["index"]),
            Searcher(placed["vectors"], placed["live"], placed["index"]),
        )

    def _query_vectors(self, query: Query) -> Floats:
        if isinstance(query, Anchors):
            return self.anchor_vectors(query.items)
        return self.history_vectors(self.seeds(query))

    def _reach(self, histories: Histories) -> int:
        return max(self.settings.recent, 0 if histories.ordered else MOST_UNORDERED)

    def _search(
        self, vectors: Floats, depth: int, probes: int | None, eligible: Mask | None = None
    ) -> Rows:
        fitted, placed = self._tiers
        allowed = None if eligible is None else eligible[self.placed["items"]]
        old = fitted.search(vectors, depth, probes, eligible)
        new = placed.search(vectors, depth, probes, allowed)
        items: Offsets = np.hstack([old, look_up(self.placed["items"], new, -1)])
        items[~vectors.any(axis=1)] = -1
        found = Rows.of_table(items, items)
        scores = np.full(items.shape, -np.inf, np.float32)
        scores[items >= 0] = self._dots(vectors, found)
        if items.shape[1] > depth:  # Each tier gave its own best.
            best = np.argpartition(scores, -depth, axis=1)[:, -depth:]
            return Rows.of_table(*(np.take_along_axis(table, best, 1) for table in (items, scores)))
        return Rows.of_table(items, scores)

    def _dots(self, vectors: Floats, candidates: Rows) -> Floats:
        placed = self.placed
        return _dots(
            vectors, candidates, self.fitted["vectors"], placed["slots"], placed["vectors"]
        )

    def _probes(self, query: Query) -> int:
        return int(self.placed["probes"][0 if isinstance(query, Anchors) else -1])

    def _sampled_anchors(self, seed: int) -> Anchors:
        placed = self.placed
        live = np.append(np.flatnonzero(placed["fitted_live"]), placed["items"][placed["live"]])
        return Anchors(_sample(live, seed))

    def _enough_probes(self, sample: Query, depth: int) -> int:
        recall_with, probes = self._recall_meter(sample, depth), self._probes(sample)
        while recall_with(probes) < RECALL_AIM and probes < MOST_PROBES:
            probes += probes // 2
        return probes

    def _recall_meter(self, sample: Query, depth: int) -> Callable[[int], float]:
        """Recall against exact search, by the number of probes.

        A result counts if it scores as high as the last exact one, so that ties cost nothing.
        """
        if not self._approximate:
            return lambda probes: 1.0
        vectors = self._query_vectors(sample)
        exact, bars = self._search(vectors, depth, None), np.full(len(sample), np.inf)
        np.minimum.at(bars, exact.owners, exact.values)

        def recall_with(probes: int) -> float:
            found = self._search(vectors, depth, probes)
            missed = len(exact.values) - np.count_nonzero(found.values >= bars[found.owners])
            return float(1 - missed / max(len(exact.values), 1))

        return recall_with


def _sample(positions: Offsets, seed: int) -> Positions:
    rng, size = np.random.default_rng(seed), min(RECALL_SAMPLE, len(positions))
    return rng.choice(positions, size, replace=False).astype(np.int32)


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


@vector_kernel
def _weighted_means(weights: Rows, vectors: Floats) -> Floats:
    means = np.zeros((len(weights.starts) - 1, vectors.shape[1]), np.float32)
    for row in range(len(means)):
        entries = range(weights.starts[row], weights.starts[row + 1])
        total = np.float32(0)
        for entry in entries:
            total += weights.values[entry]
        for entry in entries:
            for axis in range(vectors.shape[1]):
                means[row, axis] += weights.values[entry] / total * vectors[entry, axis]
    return means
