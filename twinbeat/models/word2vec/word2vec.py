"""Items as words and visits as sentences (Mikolov et al., NIPS 2013; Grbovic et al., KDD 2015).

An item's vector points along the sum of its input and output vectors, so items are close both
when they share neighbours and when they are neighbours. Its length grows with its popularity.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Doubles, Floats, Mask, Positions, Rows, grown
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.visits import PAUSE_MINUTES, sharing_visits, visits_of
from twinbeat.models.embedded import EmbeddedModel, FittedVectors, PlacedVectors, VectorSettings
from twinbeat.models.factorisation.filled import Filled
from twinbeat.models.vectors.tiers import FittedTier
from twinbeat.models.word2vec.epochs import train
from twinbeat.models.word2vec.placing import fold_in
from twinbeat.models.word2vec.steps import Rule

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

MOST_EPOCHS = 10
TOKEN_BUDGET = 8_000_000
"""Unless `epochs` is set, a fit reads about this many tokens, in at least one epoch."""


class Word2vecSettings(VectorSettings):
    method: Literal["cbow", "skip-gram"] = Field("cbow", description="Skip-gram is slower.")
    dimensions: int = Field(64, ge=2, le=512, description="Numbers in each vector.")
    window: int = Field(2, ge=1, le=50, description="Places on each side that are context.")
    negatives: int = Field(5, ge=1, le=40, description="Random items set against each true one.")
    subsample: float = Field(
        1e-3, ge=0, le=1, description="Items with a larger share are thinned; 0 thins none."
    )
    epochs: int | None = Field(
        None, ge=1, le=1000, description="Passes over the visits; by default, fewer as data grows."
    )
    learning_rate: float = Field(1.0, gt=0, le=10, description="AdaGrad's rate at the start.")
    popularity: float = Field(
        0.15, ge=0, le=1, description="How much frequent items are favoured; 0 is the plain cosine."
    )
    pause_minutes: float = Field(
        PAUSE_MINUTES, gt=0, description="Without sessions, a longer pause ends a visit."
    )


@dataclass(frozen=True)
class FittedWord2vec(FittedVectors):
    objectives: Doubles
    """The loss of each epoch."""


class Word2vec(EmbeddedModel):
    name = "word2vec"
    needs = frozenset({"visits"})
    finds_alternatives = True

    settings: Word2vecSettings
    fitted: FittedWord2vec

    @classmethod
    def fit(cls, data: Dataset, settings: Word2vecSettings, seed: int) -> FittedWord2vec:
        visits = visits_of(data, settings.pause_minutes)
        if not visits.height:
            raise SettingsError(
                "word2vec cannot be fitted: no visit has two different items. "
                f"Try a pause_minutes above {settings.pause_minutes:g}."
            )
        items, vectors, losses = learn_vectors(visits, data.n_items, settings, seed)
        tier = FittedTier.of(vectors, settings.exact_up_to, seed, items)
        return FittedWord2vec(tier, np.array(losses))

    def place(self, arrivals: Arrivals) -> PlacedVectors:
        """Each item that has no fitted vector is placed afresh, from all of its visits."""
        return self.unplaced._folded(arrivals.data.item_counts > 0, arrivals)

    def update(self, increment: Increment) -> PlacedVectors:
        return self._folded(increment.due, increment)

    def summary(self) -> dict[str, Any]:
        losses = self.fitted.objectives.tolist()
        return super().summary() | {"objective": losses[-1], "objectives": [losses]}

    def _folded(self, wanted: Mask, arrivals: Arrivals) -> PlacedVectors:
        data, events = arrivals.data, arrivals.data.events
        new = wanted & ~grown(self.fitted.tier.present, data.n_items, False)
        items = np.flatnonzero(new).astype(np.int32)
        theirs = events[sharing_visits(data, new[events.item])]
        touched = replace(data, log=theirs, borrowed=data.standards)
        visits = visits_of(touched, self.settings.pause_minutes)
        known = self.unplaced.vectors_of
        vectors = fold_in(visits, items, known, self.settings.window)
        found = vectors.any(axis=1)
        return PlacedVectors(self.place_vectors(items[found], vectors[found], arrivals))


def learn_vectors(
    visits: Rows, n_items: int, settings: Word2vecSettings, seed: int
) -> tuple[Positions, Floats, list[float]]:
    """The items that are in a visit, their vectors, and the loss of each epoch."""
    filled = Filled.of(visits, n_items)
    counts = np.bincount(filled.cells.columns)
    rule = Rule(
        settings.method == "skip-gram", settings.window, settings.negatives, settings.learning_rate
    )
    work = len(visits.columns) * (settings.window * 2 if rule.skip_gram else 1)
    epochs = settings.epochs or min(max(TOKEN_BUDGET // work, 1), MOST_EPOCHS)
    trained = train(filled.cells, settings.dimensions, epochs, settings.subsample, rule, seed)
    sums = trained.inputs + trained.outputs
    lengths = (counts / counts.max()) ** settings.popularity
    sums *= (lengths.astype(np.float32) / np.sqrt(np.einsum("ij,ij->i", sums, sums)))[:, None]
    return filled.column_positions, sums, trained.losses
