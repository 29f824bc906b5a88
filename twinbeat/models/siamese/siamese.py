"""One encoder maps an item's features, never its id, to a vector; it learns from visits.

score(a, b) = learnt(a) · learnt(b) + text_weight · text(a) · text(b)

Scoring needs only the stored vectors, so what reads features is imported when it is used.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from twinbeat.core.rows import Doubles, Floats, Mask, Positions, look_up
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.visits import visits_of
from twinbeat.models.embedded import EmbeddedModel
from twinbeat.models.siamese.siamese_state import FittedSiamese, PlacedSiamese, SiameseSettings
from twinbeat.models.vectors.tiers import FittedTier

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.data.dataset import Dataset
    from twinbeat.models.siamese.embedding import Embedder


class Siamese(EmbeddedModel):
    name = "siamese"
    needs = frozenset({"visits", "features"})
    finds_alternatives = True

    settings: SiameseSettings
    fitted: FittedSiamese
    placed: PlacedSiamese

    @classmethod
    def fit(cls, data: Dataset, settings: SiameseSettings, seed: int) -> FittedSiamese:
        from twinbeat.models.siamese.embedder_fit import learn

        features, described = (
            data.catalogue.features(data.n_items),
            data.catalogue.holds(data.n_items),
        )
        visits = visits_of(data, settings.pause_minutes)
        learnt = learn(visits, features, data.catalogue.column_types, described, settings, seed)
        items, encoder = np.flatnonzero(described).astype(np.int32), learnt.embedder.encoder
        tier = FittedTier.of(
            learnt.embedder.embed(features[items]), settings.exact_up_to, seed, items
        )
        return FittedSiamese(tier, encoder, _stamps(data), learnt.losses, learnt.contributions)

    def place(self, arrivals: Arrivals) -> PlacedSiamese:
        """Embed the items that are new, or were edited since they were last embedded."""
        stamps, before = _stamps(arrivals.data), (self.placed or self.fitted).stamps
        changed = stamps != look_up(before, np.arange(len(stamps)), 0)
        return self._embedded(changed, arrivals, stamps)

    def update(self, increment: Increment) -> PlacedSiamese:
        """The stamps stay, so the next whole placement embeds these items once more."""
        data = increment.data
        return self._embedded(data.catalogue.holds(data.n_items), increment, self.placed.stamps)

    def _embedded(self, wanted: Mask, arrivals: Arrivals, stamps: Doubles) -> PlacedSiamese:
        data, catalogue = arrivals.data, arrivals.data.catalogue
        changed = np.flatnonzero(wanted).astype(np.int32)
        vectors = np.zeros_like(self.vectors_of(changed))
        described = catalogue.holds(data.n_items)[changed]
        if described.any() and catalogue.column_types:
            fields = self._embedder.featuriser.fields
            fitted = {column for field in fields for column in field.columns.items()}
            retyped = [name for name, _ in catalogue.column_types.items() - fitted]
            rows = catalogue.rows(data.n_items).gather(changed[described])
            vectors[described] = self.embed(catalogue.attributes[rows].drop(retyped))
        return PlacedSiamese(self.place_vectors(changed, vectors, arrivals), stamps)

    def with_items(self, items: Positions, features: pl.DataFrame, eligible: Mask) -> Self:
        if not len(items):
            return self
        tier = self.tiers.placing(items, self.embed(features), eligible, self.settings.exact_up_to)
        return replace(self, placed=replace(self.placed, tier=tier))

    def embed(self, features: pl.DataFrame) -> Floats:
        """A vector for each row. Absent columns count as missing, and others are ignored."""
        return self._embedder.embed(features)

    def summary(self) -> dict[str, Any]:
        return super().summary() | {
            "objectives": [self.fitted.losses],
            "contributions": self.fitted.contributions,
        }

    @cached_property
    def _embedder(self) -> Embedder:
        from twinbeat.models.siamese.embedding import Embedder

        return Embedder.of(self.fitted.encoder, self.settings.text_weight)


def _stamps(data: Dataset) -> Doubles:
    """A number that changes when an item does, and is 0 without a catalogue row.

    It counts the item's versions. An encoded image can change without a new version, so the first
    number of each vector column is mixed in.
    """
    catalogue = data.catalogue
    stamps = catalogue.version_counts(data.n_items).astype(np.float64)
    for name, column_type in catalogue.column_types.items():
        if column_type == "vector":
            firsts = catalogue.attributes[name].list.first().gather(catalogue.rows(data.n_items))
            stamps += np.nan_to_num(np.arctan(firsts.to_numpy())) ** 2
    return stamps
