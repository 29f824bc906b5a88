"""Finding items by words of their title or id."""

import weakref

import numpy as np
import polars as pl

from twinbeat.directory import Directory
from twinbeat.rows import UNKNOWN, Positions

MOST_WORDS = 12
ACCENTS = "[\u0300-\u036f]"

_searchable: dict[int, pl.Series] = {}
"""By the identity of a directory's titles, for as long as those live."""


def search(directory: Directory, query: str) -> Positions:
    """The items that hold every word: an exact id, then the eligible, each by popularity."""
    shelf, exact = directory.shelf, directory.items.find(query)
    words = _folded(pl.Series([query])).item().split()[:MOST_WORDS]
    if not words and exact == UNKNOWN:
        return shelf.fillers
    texts = _texts(directory)
    holds = np.all([texts.str.contains(word, literal=True) for word in words or [query]], axis=0)
    found = np.flatnonzero(holds).astype(np.int32)
    keys = shelf.text_rank[found], -shelf.popularity[found], ~shelf.eligible[found], found != exact
    return found[np.lexsort(keys)]


def _texts(directory: Directory) -> pl.Series:
    titles = directory.titles
    if id(titles) not in _searchable:
        _searchable[id(titles)] = _folded(titles.to_series() + " " + directory.items.to_series())
        weakref.finalize(titles, _searchable.pop, id(titles), None)
    return _searchable[id(titles)]


def _folded(texts: pl.Series) -> pl.Series:
    """Upper case comes last, because it makes one of "ß" and "ss", and of the two sigmas."""
    plain = texts.str.normalize("NFKD").str.replace_all(ACCENTS, "")
    return plain.str.to_lowercase().str.to_uppercase()
