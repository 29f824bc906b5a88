"""Item-based nearest neighbours (Sarwar, Karypis, Konstan and Riedl, WWW 2001).

    s(a, b)     = cosine(a, b) · n / (n + shrinkage), n being the users who took both
    score(u, b) = Σ s(a, b) · x(u, a), over u's items a that have b as a neighbour
    value(u, b) = Σ s(a, b) · r(u, a) / Σ s(a, b), over b's neighbours a that u rated

x is 1 for clicks, log1p of a count, or a rating less its user's mean; the cosine is taken over x,
unless the settings name another similarity.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import group
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.scratch import SLOTS
from twinbeat.core.top_k import entries_of
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.baskets import baskets_of
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.models.base import Predictions, Term
from twinbeat.models.knn.cosine import nearest_columns
from twinbeat.models.knn.estimates import Estimates, ItemMeans, Opinions, user_means
from twinbeat.models.knn.pearson import correlated_columns
from twinbeat.models.knn.similarities import SimilaritySettings
from twinbeat.models.linked import FittedLinks, LinkedModel, PlacedLinks, both_ways, links_to_keep
from twinbeat.models.preparation import centred, newest, strengths, with_other_takers

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


class ItemKnnSettings(SimilaritySettings):
    neighbours: int | None = Field(None, ge=1, description="Kept for each item: 150 or 200.")
    max_history: int = Field(
        5000, ge=2, description="How many of one user's newest items are compared."
    )


@dataclass(frozen=True)
class FittedItemKnn(FittedLinks):
    means: ItemMeans


class ItemKnn(LinkedModel):
    name = "item-knn"
    needs = frozenset({"users"})
    predicts_values = True
    explains = frozenset({"ratings", "counts"})  # A neighbour's click is always 1.

    settings: ItemKnnSettings
    fitted: FittedItemKnn

    @classmethod
    def fit(cls, data: Dataset, settings: ItemKnnSettings, seed: int) -> FittedItemKnn:
        links = _neighbours(
            _compared(data, settings), np.ones(data.n_items, bool), data.kind, settings
        )
        means = ItemMeans.of(data.cells, data.n_items)
        return FittedItemKnn(links, data.item_counts, means).compacted()

    def place(self, arrivals: Arrivals) -> PlacedLinks:
        new = self.awaiting_links(arrivals.data)
        if not new.any():
            return PlacedLinks()
        return PlacedLinks(self._links(_compared(arrivals.data, self.settings), new))

    def update(self, increment: Increment) -> PlacedLinks:
        new = self.unlinked(increment.due)
        if not new.any():
            return self.placed
        rows = with_other_takers(_compared(increment.data, self.settings), increment.takers)
        count = links_to_keep(self.settings.neighbours, len(new))
        return self.relinked(new, self._links(rows, new), count)

    def weights(self, histories: Histories) -> Floats:
        return strengths(histories.cells, self.kind).values

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        return self._estimates(histories.cells, askers, items).predictions(self.name)

    def working(self, history: Histories, item: int) -> list[Term]:
        pair = np.zeros(1, np.int32), np.array([item], np.int32)
        return self._estimates(history.cells, *pair).working(of_users=False)

    def _links(self, rows: Rows, new: Mask) -> Rows:
        outward = _neighbours(rows, new, self.kind, self.settings)
        count = links_to_keep(self.settings.neighbours, len(new))
        return both_ways(outward, outward.values, new, count)

    def _estimates(self, cells: Rows, askers: Positions, items: Positions) -> Estimates:
        """A weighted mean of ratings is the user's mean plus that of the deviations from it."""
        links, slots = self.links_of(items), SLOTS.zeros(len(self._totals()))
        entries = _entries_of_links(cells, *group(askers, cells.height), links, slots)
        rated = (entries >= 0) & (links.values > 0)
        neighbours, means = links.where(rated), user_means(cells)[askers]
        values = cells.values[entries[rated]].astype(np.float64)
        opinions = Opinions(neighbours, values, means[neighbours.owners])
        return Estimates(means, items, opinions, self.fitted.means)


@kernel
def _entries_of_links(
    cells: Rows, starts: Offsets, pairs: Offsets, links: Rows, slots: Positions
) -> Offsets:
    """Where each linked item is in the history of its pair, or -1. `pairs` are by history."""
    entries = np.empty(len(links.columns), np.int64)
    for row in range(len(starts) - 1):
        taken = cells.columns[cells.starts[row] : cells.starts[row + 1]]
        for place, item in enumerate(taken):
            if 0 <= item < len(slots):
                slots[item] = place + 1
        for pair in pairs[starts[row] : starts[row + 1]]:
            for link in entries_of(links, pair):
                slot = slots[links.columns[link]]
                entries[link] = cells.starts[row] + slot - 1 if slot else -1
        for item in taken:
            if 0 <= item < len(slots):
                slots[item] = 0
    return entries


def _compared(data: Dataset, settings: ItemKnnSettings) -> Rows:
    cells, adjusted = baskets_of(data).cells, settings.similarity_on(data.kind) == "adjusted-cosine"
    return newest(centred(cells) if adjusted else cells, settings.max_history)


def _neighbours(rows: Rows, wanted: Mask, kind: Kind, settings: ItemKnnSettings) -> Rows:
    search = correlated_columns if settings.similarity_on(kind) == "pearson" else nearest_columns
    count = links_to_keep(settings.neighbours, len(wanted))
    return search(rows, wanted, count, settings.shrinkage, settings.min_support)
