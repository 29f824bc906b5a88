"""Why each entry of a user's list is there."""

from __future__ import annotations

from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from twinbeat.core.rows import Floats, Labels, Positions, Rows
from twinbeat.data.histories import Histories
from twinbeat.ranking.lists import FILLER, Lists
from twinbeat.ranking.places import RANKED

if TYPE_CHECKING:
    from twinbeat.models.base import Model

MOST_CAUSES = 3
LEAST_SHARE = 0.25
"""An item that contributed less than this share of the strongest contribution is not named."""

FROM_ITEMS = "goes with items of the history"
FROM_USERS = "taken by people with a similar history"
FROM_CLUSTER = "suits the user's cluster"
FROM_MEANS = "does well with users in general"
NEXT_BEST = "the model's next best choice"
NEW = "new arrival"
POPULAR = "popular"
UNPOPULAR = "fills the list"


class Reason(NamedTuple):
    text: str
    causes: list[int]
    """Items of the history, strongest first."""


def reasons_for(
    model: Model[Any], history: Histories, lists: Lists, sources: Labels, popularity: Floats
) -> list[Reason]:
    """One for each entry of this one user's list."""
    items, origins = lists.rows.columns, lists.origins.tolist()
    # No model proposed a filler, so these stay as they are.
    reasons = [Reason(POPULAR if p > 0 else UNPOPULAR, []) for p in popularity[items].tolist()]
    for proposer, places in lists.proposers(model, history):
        own = items[places]
        labels = sources[places]
        if proposer is not model and proposer.name == "c5":  # Its own labels name its fallbacks.
            labels = proposer.sources(history, Rows.repeating(own, own, 1))
        for place, causes, label in zip(
            places, _causes(proposer, history, own), labels, strict=True
        ):
            text = FROM_ITEMS if causes else _text_without_causes(proposer.name, label)
            reasons[place] = Reason(text if origins[place] == RANKED else NEW, causes)
    return reasons


def _causes(model: Model[Any], history: Histories, items: Positions) -> list[list[int]]:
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


def _text_without_causes(model: str, source: str) -> str:
    if model == "c5":  # It falls back on means where the user or the item has no cluster.
        return FROM_CLUSTER if source == model else FROM_MEANS
    return {"user-knn": FROM_USERS, FILLER: POPULAR}.get(model, NEXT_BEST)
