"""Finding items by words of their title, their id and the catalogue's columns."""

import weakref
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from twinbeat.core.ids import Texts
from twinbeat.core.rows import UNKNOWN, Positions
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.lookups import Lookups

MOST_WORDS = 12
ACCENTS = "[\u0300-\u036f]"
GAP = r"[^\p{L}\p{N}\p{M}]"
WHOLE, START, INSIDE, ABSENT = range(4)
"""How well a text holds a word."""

Grades = NDArray[np.int8]

_searchable: dict[int, pl.Series] = {}
"""By the identity of the texts' offsets, for as long as those live."""


class Matches(NamedTuple):
    items: Positions
    whole: int
    """How many of them, which come first, hold every word whole."""


def search(lookups: Lookups, query: str) -> Matches:
    """The items that hold every word, best first. With no word, the popular ones.

    An exact id comes first. The others go by their worst match of a word, then by whether they can
    be listed, by how many of the words are in the title, and by popularity.
    """
    inventory, exact = lookups.inventory, lookups.items.find(query)
    words = [word.strip(",;") or word for word in _folded(pl.Series([query])).item().split()]
    if not words and exact == UNKNOWN:
        return Matches(inventory.fillers, len(inventory.fillers))
    worst = np.full(len(lookups.items), WHOLE if words else ABSENT, np.int8)
    in_title = np.zeros_like(worst)
    for word in list(dict.fromkeys(words))[:MOST_WORDS]:
        title, columns = _catalogue_grades(lookups.facets, word)
        ids = np.concatenate([_grades(layer, word) for layer in lookups.items.layers])
        best = np.minimum.reduce([title, ids, columns])
        np.maximum(worst, best, out=worst)
        in_title += title == best
    if exact != UNKNOWN:
        worst[exact] = WHOLE - 1
    found = np.flatnonzero(worst < ABSENT).astype(np.int32)
    keys = inventory.text_rank, -inventory.popularity, -in_title, ~inventory.eligible, worst
    order = np.lexsort([key[found] for key in keys])
    return Matches(found[order], int(np.count_nonzero(worst <= WHOLE)))


def _catalogue_grades(facets: Facets, word: str) -> tuple[Grades, Grades]:
    """For each item, that of its title, and the best of its values."""
    titles, columns = np.full((2, facets.n_items), ABSENT, np.int8)
    for rows in facets.layers:
        titles[rows.items], columns[rows.items] = _grades(rows.titles, word), ABSENT
        for values, starts, holders in rows.words.values():
            of_values = _grades(values, word)
            if (of_values < ABSENT).any():
                np.minimum.at(columns, rows.items[holders], np.repeat(of_values, np.diff(starts)))
    return titles, columns


def _grades(texts: Texts, word: str) -> Grades:
    """Each pattern is tried only on the texts that matched the looser one."""
    folded, grades = _folded_once(texts), np.full(len(texts), ABSENT, np.int8)
    holders = np.flatnonzero(folded.str.contains(word, literal=True).to_numpy())
    grades[holders] = INSIDE
    start = f"(?:^|{GAP}){pl.escape_regex(word)}"
    for grade, pattern in (START, start), (WHOLE, f"{start}(?:{GAP}|$)"):
        if len(holders):
            holders = holders[folded.gather(holders).str.contains(pattern).to_numpy()]
            grades[holders] = grade
    return grades


def _folded_once(texts: Texts) -> pl.Series:
    key = id(texts.starts)
    if key not in _searchable:
        _searchable[key] = _folded(texts.to_series())
        weakref.finalize(texts.starts, _searchable.pop, key, None)
    return _searchable[key]


def _folded(texts: pl.Series) -> pl.Series:
    """Upper case comes last, because it makes one of "ß" and "ss", and of the two sigmas."""
    plain = texts.str.normalize("NFKD").str.replace_all(ACCENTS, "")
    return plain.str.to_lowercase().str.to_uppercase()
