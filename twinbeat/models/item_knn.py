"""Item-based nearest neighbours (Sarwar, Karypis, Konstan and Riedl, WWW 2001).

    s(a, b)     = cosine(a, b) · n / (n + shrinkage), n being the users who took both
    score(u, b) = Σ s(a, b) · x(u, a), over u's items a that have b as a neighbour
    value(u, b) = Σ s(a, b) · r(u, a) / Σ s(a, b), over b's neighbours a that u rated

x is 1 for clicks, log1p of a count, or a rating less its user's mean; the cosine is taken over x.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.models.base import Arrivals, Predictions
from twinbeat.models.linked import LINKS, LinkedModel, both_ways
from twinbeat.neighbours.baskets import baskets_of
from twinbeat.neighbours.cosine import nearest_columns
from twinbeat.neighbours.preparation import centred, newest, row_means
from twinbeat.query import Anchors, Histories
from twinbeat.rows import Arrays, Floats, Mask, Positions, Rows, look_up
from twinbeat.schema import Kind, Section

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset


class ItemKnnSettings(Section):
    neighbours: int = Field(200, ge=1, description="How many similar items each item keeps.")
    shrinkage: float = Field(25.0, ge=0, description="Common users that halve a similarity.")
    max_history: int = Field(
        5000, ge=2, description="How many of one user's newest items are compared."
    )


class ItemKnn(LinkedModel[ItemKnnSettings]):
    name = "item-knn"
    Settings = ItemKnnSettings
    needs = frozenset({"users"})
    predicts_values = True

    @classmethod
    def fit(cls, data: Dataset, settings: ItemKnnSettings, seed: int) -> Arrays:
        links = _neighbours(data, np.ones(data.n_items, np.bool_), settings)
        cells = data.cells
        sums = np.bincount(cells.columns, cells.values, data.n_items)
        raters = np.bincount(cells.columns, minlength=data.n_items)
        return links.pack(LINKS) | {
            "event_counts": data.item_counts,
            "raters": raters,
            "item_means": sums / np.maximum(raters, 1),
            "global_mean": np.array([sums.sum() / max(raters.sum(), 1)]),
        }

    def place(self, arrivals: Arrivals) -> Arrays:
        new = self.awaiting_links(arrivals.data)
        if not new.any():
            return {}
        outward = _neighbours(arrivals.data, new, self.settings)
        return both_ways(outward, outward.values, new, self.settings.neighbours).pack(LINKS)

    def weights(self, histories: Histories) -> Floats:
        return _strengths(histories.cells, self.kind).values

    def predict(self, histories: Histories, items: Positions) -> Predictions:
        cells = histories.cells
        similarities = np.nan_to_num(self.score(Anchors(items), cells)).astype(np.float64)
        weight = np.bincount(cells.owners, similarities, len(items))
        total = np.bincount(cells.owners, similarities * cells.values, len(items))
        item_means = look_up(self.fitted["item_means"], items, 0)
        known = [weight > 0, cells.lengths > 0, look_up(self.fitted["raters"], items, 0) > 0]
        estimates = [total / np.where(weight, weight, 1), row_means(cells), item_means]
        labels = [self.name + suffix for suffix in ("", ":user-mean", ":item-mean")]
        return Predictions(
            np.select(known, estimates, self.fitted["global_mean"][0]),
            np.select(known, labels, f"{self.name}:global-mean").astype(object),
        )


def _strengths(cells: Rows, kind: Kind) -> Rows:
    return centred(cells) if kind == "ratings" else cells


def _neighbours(data: Dataset, wanted: Mask, settings: ItemKnnSettings) -> Rows:
    rows = newest(_strengths(baskets_of(data).cells, data.kind), settings.max_history)
    return nearest_columns(rows, wanted, settings.neighbours, settings.shrinkage)
