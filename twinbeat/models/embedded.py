"""Models that score by the dot product of vectors. An item with no vector is never proposed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.schema import Section
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Arrivals, Model
from twinbeat.models.preparation import type_weights
from twinbeat.models.vectors.tiers import FittedTier, PlacedTier, Tiers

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


@dataclass(frozen=True)
class FittedVectors:
    tier: FittedTier


@dataclass(frozen=True)
class PlacedVectors:
    tier: PlacedTier


class EmbeddedModel(Model):
    """A subclass fits a `FittedTier`, and gives new items their vectors with `place_vectors`."""

    has_vectors = True

    settings: VectorSettings
    fitted: FittedVectors
    placed: PlacedVectors

    def place_vectors(self, items: Positions, vectors: Floats, arrivals: Arrivals) -> PlacedTier:
        """Give these distinct items these vectors, on top of the earlier placements."""
        tier = self.tiers.placing(items, vectors, arrivals.eligible, self.settings.exact_up_to)
        model = replace(self, placed=PlacedVectors(tier))
        if not model.tiers.approximate:
            return tier
        # A user's vector lies between items, so it may need more lists than an item's.
        histories = arrivals.data.histories
        users = Query(histories.take(_sample(np.flatnonzero(histories.cells.lengths), seed=0)))
        return tier._replace(
            item_probes=model._enough_probes(model._sampled_anchors(seed=0), RECALL_AT),
            user_probes=model._enough_probes(users, RECALL_AT_FOR_USERS),
        )

    @cached_property
    def tiers(self) -> Tiers:
        fitted = self.fitted.tier
        return Tiers(fitted, self.placed.tier if self.placed else PlacedTier.empty(fitted))

    def vectors_of(self, items: Positions) -> Floats:
        return self.tiers.vectors_of(items)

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
        return self.tiers.search(self._query_vectors(query), depth, self._probes(query))

    def propose_among(self, query: Query, depth: int, eligible: Mask) -> Rows:
        return self.tiers.search(self._query_vectors(query), depth, None, eligible)

    def score(self, query: Query, candidates: Rows) -> Floats:
        return self.tiers.dots(self._query_vectors(query), candidates)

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
            "vectors": int(self.fitted.tier.present.sum()),
            "items_placed": len(self.tiers.placed.items),
            "index": "approximate" if self.tiers.approximate else "exact",
        }

    def _query_vectors(self, query: Query) -> Floats:
        if (anchors := query.anchors) is not None:
            return self.anchor_vectors(anchors)
        return self.history_vectors(self.seeds(query.histories))

    def _reach(self, histories: Histories) -> int:
        return max(self.settings.recent, 0 if histories.ordered else MOST_UNORDERED)

    def _probes(self, query: Query) -> int:
        tier = self.tiers.placed
        return tier.user_probes if query.anchors is None else tier.item_probes

    def _sampled_anchors(self, seed: int) -> Query:
        return Query.about(_sample(self.tiers.live_items, seed))

    def _enough_probes(self, sample: Query, depth: int) -> int:
        recall_with, probes = self._recall_meter(sample, depth), self._probes(sample)
        while recall_with(probes) < RECALL_AIM and probes < MOST_PROBES:
            probes += probes // 2
        return probes

    def _recall_meter(self, sample: Query, depth: int) -> Callable[[int], float]:
        """Recall against exact search, by the number of probes.

        A result counts if it scores as high as the last exact one, so that ties cost nothing.
        """
        if not self.tiers.approximate:
            return lambda probes: 1.0
        vectors = self._query_vectors(sample)
        exact, bars = self.tiers.search(vectors, depth, None), np.full(len(sample), np.inf)
        np.minimum.at(bars, exact.owners, exact.values)

        def recall_with(probes: int) -> float:
            found = self.tiers.search(vectors, depth, probes)
            missed = len(exact.values) - np.count_nonzero(found.values >= bars[found.owners])
            return float(1 - missed / max(len(exact.values), 1))

        return recall_with


def _sample(positions: Offsets, seed: int) -> Positions:
    rng, size = np.random.default_rng(seed), min(RECALL_SAMPLE, len(positions))
    return rng.choice(positions, size, replace=False).astype(np.int32)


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
