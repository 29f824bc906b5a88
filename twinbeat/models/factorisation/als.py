"""Matrix factorisation for implicit feedback (Hu, Koren and Volinsky, ICDM 2008).

    score(u, b) = x(u) · y(b), fitted to 1 where u took b and to 0 everywhere else

Only item vectors are stored. A user's vector is solved from their history when it is asked for.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import Floats, Mask, Rows, grown
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.baskets import baskets_of
from twinbeat.data.histories import Histories
from twinbeat.data.recency import fading, recency
from twinbeat.models.embedded import EmbeddedModel, FittedVectors, PlacedVectors, VectorSettings
from twinbeat.models.factorisation.implicit_solver import factorise, fold_in, fold_in_columns
from twinbeat.models.preparation import newest, typical_value
from twinbeat.models.vectors.tiers import FittedTier

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

CELL_BUDGET = 10_000_000
"""Unless `sweeps` is set, a fit makes 2 to 5 sweeps, and reads about this many cells."""


class AlsSettings(VectorSettings):
    recent: int = Field(500, ge=1, description="How many of a user's newest items make their list.")
    dimensions: int = Field(128, ge=2, le=1024, description="The length of a vector.")
    sweeps: int | None = Field(None, ge=1, le=1000, description="By default, fewer as data grows.")
    confidence: float = Field(10.0, gt=0, le=1e3, description="The extra weight of a typical cell.")
    regularisation: float = Field(3.5, ge=0.01, description="The ridge, relative to the data.")
    decay: float = Field(1.0, ge=0, description="Halvings of a weight over the log's mean age.")
    recent_items: float = Field(4.0, gt=0, description="The scale of a history's fading, in items.")
    recent_days: float = Field(365.0, gt=0, description="The scale of a history's fading, in days.")


@dataclass(frozen=True)
class FittedAls(FittedVectors):
    whitener: Floats
    confidence: float
    timed: bool


class Als(EmbeddedModel):
    name = "als"
    needs = frozenset({"users"})

    settings: AlsSettings
    fitted: FittedAls

    @classmethod
    def fit(cls, data: Dataset, settings: AlsSettings, seed: int) -> FittedAls:
        baskets = baskets_of(data).liked
        cells = baskets.cells
        confidence = settings.confidence / typical_value(cells)
        weights = _weights(cells, confidence, fading(baskets.ages, settings.decay))
        ridge = natural_ridge(cells, int(np.count_nonzero(data.item_counts)), settings)
        sweeps = settings.sweeps or int(np.clip(CELL_BUDGET // max(len(cells.columns), 1), 2, 5))
        factors = factorise(weights, data.n_items, settings.dimensions, ridge, sweeps, seed)
        tier = FittedTier.of(factors.columns, settings.exact_up_to, seed, factors.positions)
        return FittedAls(tier, factors.whitener, confidence, data.timed)

    def place(self, arrivals: Arrivals) -> PlacedVectors:
        """Solve the items that have no fitted vector, afresh, from the users who took them."""
        return self.unplaced._solved(arrivals.data.item_counts > 0, arrivals)

    def update(self, increment: Increment) -> PlacedVectors:
        return self._solved(increment.due, increment)

    def _solved(self, wanted: Mask, arrivals: Arrivals) -> PlacedVectors:
        data = arrivals.data
        new = ~grown(self.fitted.tier.present, data.n_items, False)
        changed = new & wanted
        items = np.flatnonzero(changed).astype(np.int32)
        vectors = self.unplaced.vectors_of(items)
        if len(items):
            cells = baskets_of(data).liked.cells
            cells = cells.take(np.unique(cells.owners[changed[cells.columns]]))
            weights = _weights(cells, self.fitted.confidence, 1.0)
            users = self.unplaced._folded(weights.where(~new[weights.columns]))
            holders = transpose(weights.where(changed[weights.columns]), data.n_items).take(items)
            vectors = fold_in_columns(holders, users, self.fitted.whitener)
        return PlacedVectors(self.place_vectors(items, vectors, arrivals))

    def history_vectors(self, histories: Histories) -> Floats:
        return self._folded(self._confidences(histories))

    def _folded(self, weights: Rows) -> Floats:
        if weights.height == 1:  # One history holds no item twice.
            items, places = weights.columns, np.arange(len(weights.columns))
        else:
            items, places = np.unique(weights.columns, return_inverse=True)
        return fold_in(weights._replace(columns=places.astype(np.int32)), self.vectors_of(items))

    def history_weights(self, histories: Histories) -> Rows:
        """A cell weighs 1, and its confidence on top."""
        confidences = self._confidences(histories)
        return confidences.with_values(1 + confidences.values)

    def _confidences(self, histories: Histories) -> Rows:
        settings = self.settings
        weights = _weights(histories.cells, self.fitted.confidence, 1.0)
        if self.fitted.timed:
            faded = recency(histories, settings.recent_items, settings.recent_days)
            weights = weights.with_values(weights.values * faded)
        return newest(weights, settings.recent)


def natural_ridge(cells: Rows, items: int, settings: AlsSettings) -> float:
    """Grows with the root of the weight that a vector's cells have."""
    per_vector = len(cells.columns) / max(
        np.sqrt(np.count_nonzero(cells.lengths) * float(items)), 1
    )
    return float(settings.regularisation * np.sqrt(settings.confidence * max(per_vector, 1)))


def _weights(cells: Rows, confidence: float, fade: Floats | float) -> Rows:
    return cells.with_values(confidence * np.maximum(cells.values, 0) * fade)
