"""One encoder maps an item's features, never its id, to a vector; it learns from visits.

score(a, b) = learnt(a) · learnt(b) + text_weight · text(a) · text(b)

Scoring needs only the stored vectors, so what reads features is imported when it is used.
"""

from __future__ import annotations

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Arrays, Doubles, Floats, Mask, Positions, look_up
from twinbeat.data.visits import PAUSE_MINUTES, visits_of
from twinbeat.models.base import Arrivals
from twinbeat.models.embedded import EmbeddedModel, VectorSettings, store_vectors

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.data.dataset import Dataset
    from twinbeat.models.siamese.embedding import Embedder


class SiameseSettings(VectorSettings):
    dimensions: int = Field(
        96, ge=16, le=1024, multiple_of=16, description="The width of the learnt vector."
    )
    hidden: int = Field(
        0, ge=0, le=1024, multiple_of=16, description="Units of a layer beside the linear path."
    )
    text_weight: float = Field(0.12, ge=0, le=100, description="Of plain text similarity.")
    epochs: int = Field(5, ge=1, description="At most, before the finishing ones.")
    learning_rate: float = Field(2.0, gt=0, le=100, description="AdaGrad's step.")
    dropout: float = Field(
        0.25, ge=0, le=0.9, description="The share of inputs hidden in training."
    )
    half_life_days: float = Field(60.0, gt=0, description="A pair this old counts about half.")
    max_pairs: int = Field(10_000_000, ge=1000, description="Only the newest pairs are learnt.")
    pause_minutes: float = Field(PAUSE_MINUTES, gt=0, description="A longer pause ends a visit.")


class Siamese(EmbeddedModel[SiameseSettings]):
    name = "siamese"
    Settings = SiameseSettings
    needs = frozenset({"visits", "features"})

    @classmethod
    def fit(cls, data: Dataset, settings: SiameseSettings, seed: int) -> Arrays:
        from twinbeat.models.siamese.embedder_fit import learn

        features, described = (
            data.catalogue.features(data.n_items),
            data.catalogue.holds(data.n_items),
        )
        visits = visits_of(data, settings.pause_minutes)
        learnt = learn(visits, features, data.catalogue.column_types, described, settings, seed)
        vectors = learnt.embedder.embed(features)
        vectors[~described] = 0
        report = {"objectives": [learnt.losses], "contributions": learnt.contributions}
        return {
            **store_vectors(vectors, settings, seed),
            **learnt.embedder.pack(),
            "stamps": _stamps(data),
            "report": np.frombuffer(json.dumps(report).encode(), np.uint8),
        }

    def place(self, arrivals: Arrivals) -> Arrays:
        """Embed the items that are new, or were edited since they were last embedded."""
        data, catalogue = arrivals.data, arrivals.data.catalogue
        stamps, before = _stamps(data), self.placed.get("stamps", self.fitted["stamps"])
        changed = np.flatnonzero(stamps != look_up(before, np.arange(data.n_items), 0))
        vectors = np.zeros((len(changed), self.fitted["vectors"].shape[1]), np.float32)
        described = stamps[changed] > 0
        if described.any() and catalogue.column_types:
            fields = self._embedder.featuriser.fields
            fitted = {column for field in fields for column in field.columns.items()}
            retyped = [name for name, _ in catalogue.column_types.items() - fitted]
            rows = catalogue.rows(data.n_items).gather(changed[described])
            vectors[described] = self.embed(catalogue.attributes[rows].drop(retyped))
        placed = self.place_vectors(changed.astype(np.int32), vectors, arrivals)
        return placed | {"stamps": stamps}

    def with_items(self, items: Positions, features: pl.DataFrame, eligible: Mask) -> Self:
        return self.with_vectors(items, self.embed(features), eligible) if len(items) else self

    def embed(self, features: pl.DataFrame) -> Floats:
        """A vector for each row. Absent columns count as missing, and others are ignored."""
        return self._embedder.embed(features)

    def summary(self) -> dict[str, Any]:
        return super().summary() | dict(json.loads(self.fitted["report"].tobytes()))

    @cached_property
    def _embedder(self) -> Embedder:
        from twinbeat.models.siamese.embedding import Embedder

        return Embedder.unpack(self.fitted, self.settings.text_weight)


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
