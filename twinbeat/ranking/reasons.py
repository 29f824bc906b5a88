"""Why each entry of a user's list is there."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

from twinbeat.core.rows import Floats, Positions
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.ranking.lists import Lists
from twinbeat.ranking.places import RANKED

if TYPE_CHECKING:
    from twinbeat.models.base import Scorer

MOST_CAUSES = 3
LEAST_SHARE = 0.25
"""An item that contributed less than this share of the strongest contribution is not named."""

FROM_ITEMS = "goes with items of the history"
NEW = "new arrival"
POPULAR = "popular"
UNPOPULAR = "fills the list"


class Reason(NamedTuple):
    text: str
    causes: list[int]
    """Items of the history, strongest first."""


def reasons_for(model: Scorer, query: Query, lists: Lists, popularity: Floats) -> list[Reason]:
    """One for each entry of this one user's list."""
    items, origins = lists.rows.columns, lists.origins.tolist()
    # No model proposed a filler, so these stay as they are.
    reasons = [Reason(POPULAR if p > 0 else UNPOPULAR, []) for p in popularity[items].tolist()]
    for proposer, places in lists.proposers(model, query):
        asked = query.histories, items[places]
        found = zip(places, _causes(proposer, *asked), proposer.reasons(*asked), strict=True)
        for place, causes, otherwise in found:
            text = FROM_ITEMS if causes else otherwise
            reasons[place] = Reason(text if origins[place] == RANKED else NEW, causes)
    return reasons


def _causes(model: Scorer, history: Histories, items: Positions) -> list[list[int]]:
    """Dislikes are dropped last, so that a faint cause does not take the place of one."""
    starts, causes, shares = model.evidence(history, items)
    liked = None if history.liked is history else set(history.liked.cells.columns.tolist())
    found = []
    for start, end in pairwise(starts.tolist()):
        span = slice(start, min(end, start + MOST_CAUSES) if liked is None else end)
        strongest = shares[span].tolist()
        named = [
            cause
            for cause, share in zip(causes[span].tolist(), strongest, strict=True)
            if share >= LEAST_SHARE * strongest[0] and (liked is None or cause in liked)
        ]
        found.append(named[:MOST_CAUSES])
    return found
