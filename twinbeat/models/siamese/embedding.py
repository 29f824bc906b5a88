"""An item's whole vector: what the network learnt, then a sketch of its text."""

from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats, Positions
from twinbeat.models.features.featuriser import CHUNK, Featuriser, Inputs
from twinbeat.models.features.fields import Field
from twinbeat.models.siamese.network import Network
from twinbeat.models.siamese.siamese_state import EncoderState

SKETCH_WIDTH = 160
JUDGED_PAIRS = 1500
HIT_AT = 20


class Embedder(NamedTuple):
    featuriser: Featuriser
    network: Network
    text_weight: float

    @staticmethod
    def of(encoder: EncoderState, text_weight: float) -> "Embedder":
        fields = list(map(Field, encoder.columns, encoder.statistics))
        featuriser = Featuriser(fields, encoder.vocabulary, encoder.rarities)
        return Embedder(featuriser, encoder.network, text_weight)

    @property
    def encoder(self) -> EncoderState:
        own = self.featuriser
        columns, statistics = [f.columns for f in own.fields], [f.statistics for f in own.fields]
        return EncoderState(columns, statistics, own.vocabulary, own.rarities, self.network)

    def embed(self, features: pl.DataFrame) -> Floats:
        width = self.network.mixer.shape[1] + self._sketch_width
        vectors = np.empty((len(features), width), np.float32)

        if not features.width:  # Slicing a table without columns loses its height.
            features = pl.DataFrame({"": pl.repeat(None, len(vectors), eager=True)})

        def fill(chunk: slice) -> None:
            vectors[chunk] = self._vectors(self.featuriser.read(features[chunk]))

        in_threads(fill, spans(len(features), CHUNK))
        return vectors

    def contributions(self, features: pl.DataFrame, pairs: Positions) -> dict[str, float]:
        """For each field, the fall in hit rate without it. `pairs` count in `features`' rows.

        Each target competes with all the items of the pairs. A tie earns nothing.
        """
        if not pairs.size:
            return {}
        items, ends = np.unique(pairs[:, :JUDGED_PAIRS], return_inverse=True)
        inputs, (sources, targets) = self.featuriser.read(features[items]), ends
        depth, rows = min(HIT_AT, 1 + len(items) // 10), np.arange(len(sources))

        def hit_rate(inputs: Inputs) -> float:
            vectors = self._vectors(inputs)
            scores = vectors[sources] @ vectors.T
            scores[rows, sources] = -np.inf
            rivals = (scores >= scores[rows, targets, None] - 1e-5).sum(axis=1)
            return float(np.mean(rivals <= depth))

        whole = hit_rate(inputs)
        return {name: round(whole - hit_rate(inputs.without(name)), 4) for name in inputs.known}

    @property
    def _sketch_width(self) -> int:
        has_text = any(field.type == "text" for field in self.featuriser.fields)
        return SKETCH_WIDTH if has_text and self.text_weight else 0

    def _vectors(self, inputs: Inputs) -> Floats:
        encoded = self.network.encode(inputs.joined())
        sketches = self.text_weight**0.5 * inputs.sketch(self._sketch_width)
        return np.hstack([encoded.vectors, sketches])
