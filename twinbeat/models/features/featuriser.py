"""From a table of features to a network's inputs, with a vocabulary fixed at the fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Floats, Positions, Rows
from twinbeat.models.features.fields import Field, fields_of
from twinbeat.models.features.hashing import KEY_BITS, add_sketch

CHUNK = 16_384
MOST_INPUTS = 100_000
CONSTANT = 0.2
TEXT_LENGTH = 1.0
OTHER_LENGTH = 0.5


class Inputs(NamedTuple):
    """Some items' features, field by field, so that one field can be left out."""

    height: int
    known: dict[str, Rows]
    """Tokens that are in the vocabulary, by their number in it."""
    texts: dict[str, Rows]
    """All tokens of the text fields, by hash bucket."""

    def without(self, field: str) -> "Inputs":
        known, texts = (
            {name: rows for name, rows in part.items() if name != field}
            for part in (self.known, self.texts)
        )
        return Inputs(self.height, known, texts)

    def joined(self) -> Rows:
        """All fields, after input 0, which every item has so that none is without a vector."""
        parts = [Rows.repeating(np.zeros(1), np.array([CONSTANT]), self.height)]
        parts += self.known.values()
        interleaved = np.arange(len(parts) * self.height).reshape(len(parts), -1).T.ravel()
        rows = Rows.stack(parts).take(interleaved)
        return rows._replace(starts=rows.starts[:: len(parts)].copy())

    def sketch(self, width: int) -> Floats:
        """Unit vectors whose dot products estimate the cosine of the texts; zero without text."""
        sketches = np.zeros((self.height, width), np.float32)
        for tokens in self.texts.values() if width else ():
            add_sketch(tokens, sketches)
        sketches /= np.sqrt(np.einsum("ij,ij->i", sketches, sketches) + 1e-12)[:, None]
        return sketches


@dataclass(frozen=True)
class Featuriser:
    fields: list[Field]
    vocabulary: Positions
    """The hash bucket of each input from 1 on."""
    rarities: Floats
    """The root of each input's inverse document frequency; at 0, that of an unseen token."""

    @staticmethod
    def fit(features: pl.DataFrame, column_types: Mapping[str, str]) -> "Featuriser":
        fields = fields_of(features, column_types)
        counts = np.zeros(1 << KEY_BITS, np.int32)
        counting = Lock()

        def count(chunk: slice) -> None:
            for salt, field in enumerate(fields):
                buckets = field.read(features[chunk], salt).columns
                with counting:
                    np.add.at(counts, buckets, np.int32(1))

        in_threads(count, spans(len(features), CHUNK))
        seen = np.flatnonzero(counts)
        vocabulary = seen[np.argsort(-counts[seen], kind="stable")[:MOST_INPUTS]]
        frequencies = np.append(0, counts[vocabulary])
        rarities = np.sqrt(np.log1p((len(features) + 1) / (frequencies + 1)))
        return Featuriser(fields, vocabulary.astype(np.int32), rarities.astype(np.float32))

    @property
    def size(self) -> int:
        return len(self.rarities)

    def read(self, features: pl.DataFrame) -> Inputs:
        """Each field is scaled to a fixed length, so that none drowns the others."""
        inputs = Inputs(len(features), {}, {})
        for salt, field in enumerate(self.fields):
            tokens = field.read(features, salt)
            numbers = self._numbers[tokens.columns]
            if field.type in ("text", "tags"):
                tokens = tokens.with_values(tokens.values * self.rarities[numbers])
            norms = np.sqrt(np.bincount(tokens.owners, tokens.values**2, tokens.height) + 1e-12)
            norms /= TEXT_LENGTH if field.type == "text" else OTHER_LENGTH
            tokens = tokens.with_values(tokens.values / np.repeat(norms, tokens.lengths))
            inputs.known[field.name] = tokens._replace(columns=numbers).where(numbers > 0)
            if field.type == "text":
                inputs.texts[field.name] = tokens
        return inputs

    def read_joined(self, features: pl.DataFrame) -> Rows:
        chunks = spans(len(features), CHUNK) or [slice(0, 0)]
        return Rows.stack(in_threads(lambda chunk: self.read(features[chunk]).joined(), chunks))

    @cached_property
    def _numbers(self) -> Positions:
        numbers = np.zeros(1 << KEY_BITS, np.int32)
        numbers[self.vocabulary] = np.arange(1, self.size)
        return numbers
