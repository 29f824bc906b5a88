"""Each type of column as tokens: a key and a weight. A missing value has none."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Offsets
from twinbeat.models.features.hashing import Keys, combine, hash_texts

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
WORD = rf"[{UNSPACED}\p{{So}}]|[\w--[{UNSPACED}_]]+"
"""In a script without spaces each character is a word, so that word pairs are its bigrams."""
MOST_CHARACTERS = 1000
MOST_TOKENS = 64
STEM_BYTES = 4
PAIR_WEIGHT = 0.35
STEM_WEIGHT = 0.5
QUANTILES = 32
CENTRE_SAMPLE = 20_000
EARTH_RADIUS_KM = 6371.0
CELL_KM = 2.0 ** np.arange(1, 12)


class Tokens(NamedTuple):
    owners: Offsets
    """The row of each token, in any order."""
    keys: Keys
    weights: Doubles

    @staticmethod
    def of_table(owners: Offsets, keys: NDArray[Any], weights: NDArray[Any] | float) -> "Tokens":
        """From a row of keys for each owner."""
        spread = np.broadcast_to(weights, keys.shape).ravel()
        return Tokens(np.repeat(owners, keys.shape[1]), keys.ravel().astype(np.uint64), spread)

    @staticmethod
    def join(*parts: "Tokens") -> "Tokens":
        return Tokens(*map(np.concatenate, zip(*parts, strict=True)))


def of_text(texts: pl.Series) -> Tokens:
    """Words, their first letters, and pairs of neighbouring words."""
    folded = texts.str.head(MOST_CHARACTERS).str.normalize("NFKD").str.to_lowercase()
    unaccented = folded.str.replace_all(r"[\u0300-\u036f]", "").str.normalize("NFC")
    owners, words = _flatten(unaccented.str.extract_all(WORD))
    keys, stems = hash_texts(words), combine(hash_texts(words, STEM_BYTES), 0)
    firsts = np.flatnonzero(owners[1:] == owners[:-1])
    pairs = combine(keys[firsts], keys[firsts + 1])
    return Tokens.join(
        Tokens.of_table(owners, keys[:, None], 1.0),
        Tokens.of_table(owners, stems[:, None], STEM_WEIGHT),
        Tokens.of_table(owners[firsts], pairs[:, None], PAIR_WEIGHT),
    )


def of_category(labels: pl.Series) -> Tokens:
    owners = np.flatnonzero(labels.is_not_null().to_numpy())
    return Tokens.of_table(owners, hash_texts(labels.drop_nulls())[:, None], 1.0)


def of_tags(lists: pl.Series) -> Tokens:
    owners, tags = _flatten(lists.list.drop_nulls())
    return Tokens.of_table(owners, hash_texts(tags)[:, None], 1.0)


def quantiles_of(numbers: pl.Series) -> Doubles:
    finite = numbers.filter(numbers.is_finite()).to_numpy()
    levels = np.linspace(0, 1, QUANTILES + 1)
    return np.quantile(finite, levels, method="nearest") if len(finite) else np.empty(0)


def of_number(numbers: pl.Series, quantiles: Doubles) -> Tokens:
    """A number's rank, shared between the two nearest steps of a fine and of a coarse scale."""
    values = numbers.to_numpy()
    owners = np.flatnonzero(np.isfinite(values) & bool(len(quantiles)))
    knots, firsts, repeats = np.unique(quantiles, return_index=True, return_counts=True)
    levels = (firsts + (repeats - 1) / 2) / QUANTILES
    ranks = np.interp(values[owners], knots, levels) if len(owners) else np.empty(0)
    steps = np.array([QUANTILES, 4])
    share, below = np.modf(np.nan_to_num(ranks)[:, None] * steps)
    keys = np.hstack([combine(below, steps), combine(below + 1, steps)])
    return Tokens.of_table(owners, keys, np.hstack([1 - share, share]))


def of_place(latitudes: pl.Series, longitudes: pl.Series) -> Tokens:
    """The cubes of several sizes that hold the point. Cubes have no seam at a pole or date line."""
    north, east = np.radians(latitudes.to_numpy()), np.radians(longitudes.to_numpy())
    owners = np.flatnonzero(np.isfinite(north) & np.isfinite(east))
    north, east = north[owners], east[owners]
    keys = np.arange(len(CELL_KM), dtype=np.uint64)
    # Each grid is shifted, so that two close points are seldom parted by more than one of them.
    shifts = keys * 0.618 % 1
    for axis in (np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)):
        cubes = (axis[:, None] + 1) * EARTH_RADIUS_KM / CELL_KM + shifts
        keys = combine(keys, cubes)
    return Tokens.of_table(owners, keys, 1.0)


def centre_of(vectors: pl.Series) -> Doubles:
    """The mean direction of the vectors that have the commonest length."""
    vectors = vectors.drop_nulls()
    vectors = vectors.gather_every(1 + len(vectors) // CENTRE_SAMPLE)
    lengths = np.bincount(vectors.list.len().to_numpy(), minlength=1)
    directions = _directions(vectors, int(lengths.argmax()))[1]
    return np.asarray(directions.sum(axis=0) / (len(directions) + 1))


def of_vector(vectors: pl.Series, centre: Doubles) -> Tokens:
    """One token for each axis. A vector of another length than `centre` is missing."""
    owners, directions = _directions(vectors, len(centre))
    axes = np.broadcast_to(np.arange(len(centre)), directions.shape)
    return Tokens.of_table(owners, axes, directions - centre)


def _directions(vectors: pl.Series, width: int) -> tuple[Offsets, Doubles]:
    owners = np.flatnonzero((vectors.list.len() == width).fill_null(False).to_numpy())
    if not width or not len(owners):
        return owners[:0], np.empty((0, width))
    table = vectors.gather(owners).list.to_array(width).to_numpy()
    norms = np.sqrt(np.einsum("ij,ij->i", table, table))
    usable = np.isfinite(norms) & (norms > 0)
    return owners[usable], table[usable] / norms[usable, None]


def _flatten(lists: pl.Series) -> tuple[Offsets, pl.Series]:
    lists = lists.list.head(MOST_TOKENS)
    lengths = lists.list.len().fill_null(0).to_numpy()
    return np.repeat(np.arange(len(lists)), lengths), lists.explode(
        empty_as_null=False
    ).drop_nulls()
