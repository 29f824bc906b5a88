"""Models that score by the dot product of vectors. An item with no vector is never proposed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field

from twinbeat.core.kernels import kernel, vector_kernel
from twinbeat.core.row_arithmetic import dot
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.schema import Section
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Arrivals, Model
from twinbeat.models.preparation import type_weights
from twinbeat.models.vectors.recall import enough_slack, recall_meter
from twinbeat.models.vectors.tiers import EVERYTHING, FittedTier, PlacedTier, Tiers, Tuning

RECALL_AT = 10
RECALL_AT_FOR_USERS = 30
"""Deeper, because the first results are often items that the user has taken."""
RECALL_SAMPLE = 200
RETUNE_AFTER = 0.25
"""Changes, as a share of the items that could be found at the last tuning."""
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
        if tier.tuning.changes_left or not model.tiers.approximate:
            return tier
        return tier._replace(tuning=model._tuned(arrivals.data.histories))

    @cached_property
    def tiers(self) -> Tiers:
        fitted = self.fitted.tier
        return Tiers(fitted, self.placed.tier if self.placed else PlacedTier.empty(fitted))

    @property
    def unplaced(self) -> Self:
        """With only the vectors of the fit."""
        return type(self)(self.settings, self.kind, self.fitted)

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
        fading = -0.5 if histories.ordered else 0.0
        weights = cells.with_values(type_weights(cells, self.kind))
        return Rows(*_faded(weights, self._reach(histories), fading))

    def propose(self, query: Query, depth: int) -> Rows:
        return self.propose_among(query, depth, EVERYTHING)

    def propose_among(self, query: Query, depth: int, eligible: Mask) -> Rows:
        vectors, slack = query.once(self, self._query_vectors), self._slack(query)
        return self.tiers.search(vectors, depth, slack, eligible, brief=query.from_ensemble)

    def score(self, query: Query, candidates: Rows) -> Floats:
        return self.tiers.dots(query.once(self, self._query_vectors), candidates)

    def evidence(self, history: Histories, items: Positions) -> Rows:
        """A recent item that is close to the listed one contributes its weight · closeness."""
        _, recent, weights = self.history_weights(self.seeds(history))
        listed, taken = self.vectors_of(items), self.anchor_vectors(recent)
        return Rows(*_contributions(listed, taken, recent, weights))

    def index_recall(self, seed: int) -> float:
        """It reads every vector that can be found."""
        if not self.tiers.approximate:
            return 1.0
        anchors = self.anchor_vectors(_sample(self.tiers.live_items, seed))
        return recall_meter(self.tiers, anchors, RECALL_AT)(self.tiers.placed.tuning.item_slack)

    def summary(self) -> dict[str, Any]:
        return {
            "vectors": len(self.fitted.tier.table.items),
            "items_placed": len(self.tiers.placed.items),
            "index": "approximate" if self.tiers.approximate else "exact",
        }

    def _query_vectors(self, query: Query) -> Floats:
        if (anchors := query.anchors) is not None:
            return self.anchor_vectors(anchors)
        return self.history_vectors(self.seeds(query.histories))

    def _reach(self, histories: Histories) -> int:
        return max(self.settings.recent, 0 if histories.ordered else MOST_UNORDERED)

    def _slack(self, query: Query) -> float:
        tuning = self.tiers.placed.tuning
        return tuning.user_slack if query.anchors is None else tuning.item_slack

    def _tuned(self, histories: Histories) -> Tuning:
        """A user's vector lies between items, so it needs a slack of its own."""
        live = self.tiers.live_items
        anchors = self.anchor_vectors(_sample(live, seed=0))
        users = histories.take(_sample(np.flatnonzero(histories.cells.lengths), seed=0))
        return Tuning(
            enough_slack(self.tiers, anchors, RECALL_AT),
            enough_slack(self.tiers, self._query_vectors(Query(users)), RECALL_AT_FOR_USERS),
            int(RETUNE_AFTER * len(live)),
        )


def _sample(positions: Offsets | Positions, seed: int) -> Positions:
    rng, size = np.random.default_rng(seed), min(RECALL_SAMPLE, len(positions))
    return rng.choice(positions, size, replace=False).astype(np.int32)


@kernel
def _faded(weights: Rows, reach: int, exponent: float) -> tuple[Offsets, Positions, Floats]:
    """The last `reach` entries of each row, the n-th from the end times n ** exponent."""
    starts = np.zeros(len(weights.starts), np.int64)
    items, faded = (
        np.empty(len(weights.columns), np.int32),
        np.empty(len(weights.columns), np.float32),
    )
    size = 0
    for row in range(len(starts) - 1):
        end = weights.starts[row + 1]
        for entry in range(max(weights.starts[row], end - reach), end):
            items[size] = weights.columns[entry]
            faded[size] = weights.values[entry] * float(end - entry) ** exponent
            size += 1
        starts[row + 1] = size
    return starts, items[:size], faded[:size]


@vector_kernel
def _contributions(
    listed: Floats, taken: Floats, items: Positions, weights: Floats
) -> tuple[Offsets, Positions, Floats]:
    """For each listed vector, the `items` whose vectors are close to it, strongest first."""
    starts, size = np.zeros(len(listed) + 1, np.int64), 0
    causes = np.empty(len(listed) * len(taken), np.int32)
    shares = np.empty(len(causes), np.float32)
    closeness = np.empty(len(taken), np.float32)
    for row in range(len(listed)):
        closest, square = 0.0, dot(listed, row, listed, row)
        for cause in range(len(taken)):
            closeness[cause] = dot(listed, row, taken, cause)
            closest = max(closest, closeness[cause])
        for cause in range(len(taken)):
            share = closeness[cause] * weights[cause]
            if not (share > 0 and closeness[cause] >= LEAST_CLOSENESS * closest):
                continue
            if closeness[cause] >= LEAST_COSINE * np.sqrt(square * dot(taken, cause, taken, cause)):
                place, size = size, size + 1
                while place > starts[row] and shares[place - 1] < share:
                    causes[place], shares[place] = causes[place - 1], shares[place - 1]
                    place -= 1
                causes[place], shares[place] = items[cause], share
        starts[row + 1] = size
    return starts, causes[:size], shares[:size]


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
