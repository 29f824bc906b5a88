"""EASE, a linear model of each item on all the others (Steck, WWW 2019).

    minimise |X - XB|² + λ|B|², with no item linked to itself
    score(u, b) = Σ liking(u, a) · recency(u, a) · B[a, b], over u's items a

X says who took what, whatever the value, and fades with age.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Floats, Mask, Rows
from twinbeat.core.schema import Section
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.baskets import baskets_of
from twinbeat.data.histories import Histories
from twinbeat.data.recency import fading, recency
from twinbeat.models.knn.cosine import nearest_columns
from twinbeat.models.linked import FittedLinks, LinkedModel, PlacedLinks, both_ways
from twinbeat.models.preparation import newest, type_weights, typical_value, with_other_takers

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

RIDGE_SCALE = 4.0
LEAST_LIKING = 0.25
"""A small count, or a liking near zero, still says what its user takes."""
PAIRS = 50
PAIR_SHARE = 0.25
"""A pair solved alone takes credit that its other neighbours would have shared."""


class EaseSettings(Section):
    regularisation: float = Field(1.0, ge=0.001, description="The ridge, relative to the data.")
    links: int = Field(500, ge=1, description="How many of its strongest links an item keeps.")
    decay: float = Field(1.0, ge=0, description="Halvings of a weight over the log's mean age.")
    recent_items: float = Field(4.0, gt=0, description="The scale of a history's fading, in items.")
    recent_days: float = Field(365.0, gt=0, description="The scale of a history's fading, in days.")
    max_history: int = Field(
        5000, ge=2, description="How many of one user's newest items are learnt from."
    )
    memory_mb: float = Field(256, gt=0, description="The size of the matrix that is inverted.")


@dataclass(frozen=True)
class FittedEase(FittedLinks):
    ridge: float
    typical_value: float
    timed: bool


class Ease(LinkedModel):
    name = "ease"
    needs = frozenset({"users"})

    settings: EaseSettings
    fitted: FittedEase

    @classmethod
    def fit(cls, data: Dataset, settings: EaseSettings, seed: int) -> FittedEase:
        from twinbeat.models.ease.autoencoder import solve_links

        rows = _presence(data, settings)
        ridge = settings.regularisation * natural_ridge(rows)
        links, solved = solve_links(rows, data.n_items, ridge, settings.links, settings.memory_mb)
        left_out = ~solved & (data.item_counts > 0)
        if left_out.any():
            links = links.beside(_pair_links(rows, left_out, ridge, settings.links))
        fitted = FittedEase(links, data.item_counts, ridge, typical_value(data.cells), data.timed)
        return fitted.compacted()

    def place(self, arrivals: Arrivals) -> PlacedLinks:
        new = self.awaiting_links(arrivals.data)
        if not new.any():
            return PlacedLinks()
        rows = _presence(arrivals.data, self.settings)
        return PlacedLinks(_pair_links(rows, new, self.fitted.ridge, self.settings.links))

    def update(self, increment: Increment) -> PlacedLinks:
        new, count = self.unlinked(increment.due), self.settings.links
        if not new.any():
            return self.placed
        rows = with_other_takers(_presence(increment.data, self.settings), increment.takers)
        return self.relinked(new, _pair_links(rows, new, self.fitted.ridge, count), count)

    def weights(self, histories: Histories) -> Floats:
        settings = self.settings
        liking = histories.cells.values / self.fitted.typical_value
        if self.kind != "clicks":
            liking = np.maximum(liking, LEAST_LIKING)
        if self.fitted.timed:
            liking *= recency(histories, settings.recent_items, settings.recent_days)
        return np.asarray(liking, np.float32)


def _presence(data: Dataset, settings: EaseSettings) -> Rows:
    baskets = baskets_of(data).liked
    weights = type_weights(baskets.cells, data.kind) * fading(baskets.ages, settings.decay)
    return newest(baskets.cells.with_values(np.sqrt(weights)), settings.max_history)


def natural_ridge(rows: Rows) -> float:
    """Grows with the cells that a random cell shares its user with, and its item with."""
    by_user, by_item = rows.lengths.astype(float), np.bincount(rows.columns).astype(float)
    crowding = np.sqrt((by_user @ by_user) * (by_item @ by_item)) / max(len(rows.columns), 1)
    return RIDGE_SCALE * max(float(crowding), 1.0)


def _pair_links(rows: Rows, wanted: Mask, ridge: float, count: int) -> Rows:
    """Links to and from the wanted items, as if each were alone with one of its neighbours.

    For two items the solution is B[a, b] = G[a, b] / (G[a, a] + λ), with G = XᵀX.
    """
    energy = np.bincount(rows.columns, rows.values**2, len(wanted))
    pairs = nearest_columns(rows, wanted, min(PAIRS, count), shrinkage=0)
    lengths = np.sqrt(energy).astype(np.float32)
    shrunk = (PAIR_SHARE * lengths / (energy + ridge)).astype(np.float32)
    outward = np.repeat(shrunk, pairs.lengths) * lengths[pairs.columns] * pairs.values
    back = np.repeat(lengths, pairs.lengths) * shrunk[pairs.columns] * pairs.values
    pairs = pairs.with_values(outward)
    return both_ways(pairs, back, wanted, count)
