"""From a model's scores to the lists that users see."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from twinbeat.kernels import kernel
from twinbeat.query import Query
from twinbeat.ranking.pool import pool, values_at
from twinbeat.ranking.shelf import Shelf
from twinbeat.ranking.shortlist import best_of, mark, shortlist
from twinbeat.rows import Floats, Labels, Mask, Offsets, Positions, Rows

if TYPE_CHECKING:
    from twinbeat.models.base import Model

DEPTH = 100
FILLER = "popular"


class Lists(NamedTuple):
    rows: Rows
    filled: Mask
    """Which entries are popular items that stand in where the model had no more."""
    credits: Rows | None = None
    """For a model with advisers: each candidate, with the number of the one that placed it best."""

    def sources(self, model: Model[Any], query: Query) -> Labels:
        labels = np.full(len(self.filled), FILLER, object)
        if advisers := model.advisers(query):
            names = np.array([f"{model.name}:{adviser.name}" for adviser in advisers], object)
            labels[~self.filled] = names[self.credited()[~self.filled]]
        elif not self.filled.all():
            labels[~self.filled] = model.sources(query, self.rows.where(~self.filled))
        return labels

    def credited(self) -> Positions:
        assert self.credits is not None
        return values_at(self.credits, self.rows).astype(np.int32)


def rank(model: Model[Any], query: Query, shelf: Shelf, k: int) -> Lists:
    """k entries for each row, or every eligible item if there are fewer.

    Candidates come in rounds whose sizes do not depend on k, so a short list is always the start
    of a longer one, even from an approximate index.
    """
    k = min(k, len(shelf.fillers))
    excluded = query.excluded
    (found, credits), depth = _round(model, query, excluded, shelf, DEPTH), DEPTH
    while depth < k and (found.lengths == depth).any():
        more, more_credits = _round(model, query, excluded.beside(found), shelf, 3 * depth)
        ceilings = found.values[found.starts[1:][more.owners] - 1]
        found = found.beside(more.with_values(np.minimum(more.values, ceilings)))
        credits = credits and more_credits and more_credits.beside(credits)
        depth *= 4
    starts, items, scores, filled = _fill(found, excluded, shelf.fillers, shelf.popularity, k)
    return Lists(Rows(starts, items, scores), filled, credits)


def _round(
    model: Model[Any], query: Query, excluded: Rows, shelf: Shelf, size: int
) -> tuple[Rows, Rows | None]:
    advisers = model.advisers(query)
    if advisers is None:
        return shortlist(model, query, excluded, shelf, size), None
    credits = pool(advisers, query, excluded, shelf, size)
    scored = credits.with_values(model.score(query, credits))
    return best_of(scored, excluded, shelf, size)[0], credits


@kernel
def _fill(
    found: Rows, excluded: Rows, fillers: Positions, popularity: Floats, k: int
) -> tuple[Offsets, Positions, Floats, Mask]:
    """Cut each row to k, or top it up. A filler scores its popularity, moved below the model's."""
    height = len(found.starts) - 1
    starts = np.zeros(height + 1, np.int64)
    items = np.empty(height * k, np.int32)
    scores = np.empty(height * k, np.float32)
    filled = np.zeros(height * k, np.bool_)
    barred = np.zeros(len(popularity), np.bool_)
    size = 0
    for row in range(height):
        end, shift = size + k, 0.0
        for entry in range(found.starts[row], min(found.starts[row + 1], found.starts[row] + k)):
            items[size], scores[size] = found.columns[entry], found.values[entry]
            shift = min(found.values[entry], 0.0) - 2.0
            size += 1
        if size < end:
            mark(barred, excluded, row, True)
            mark(barred, found, row, True)
            for item in fillers:
                if size == end:
                    break
                if not barred[item]:
                    items[size], scores[size], filled[size] = item, popularity[item] + shift, True
                    size += 1
            mark(barred, excluded, row, False)
            mark(barred, found, row, False)
        starts[row + 1] = size
    return starts, items[:size], scores[:size], filled[:size]
