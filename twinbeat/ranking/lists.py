"""From a model's scores to the lists that users see."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from math import ceil
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.rows import Labels, Mask, Offsets, Positions, Rows
from twinbeat.data.query import Query
from twinbeat.ranking.best import best_of
from twinbeat.ranking.ensemble import Ensemble, feature_model
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.places import (
    FILLED,
    NEW_BY_FEATURES,
    NEW_BY_MODEL,
    RANKED,
    Offers,
    Origins,
    fill_places,
)
from twinbeat.ranking.pool import pool, values_at
from twinbeat.ranking.shortlist import shortlist

if TYPE_CHECKING:
    from twinbeat.models.base import Scorer

DEPTH = 100
MATCHED_SHARE = 0.2
"""A new item is well matched if it is among this share of the best, and the best DEPTH."""
FILLER = "popular"
"""The source of an entry that no model proposed."""


class Lists(NamedTuple):
    rows: Rows
    origins: Origins
    credits: Positions | None = None
    """For an ensemble: the number of the member that placed each entry best."""
    by_features: Scorer | None = None
    """The model that found the entries that are NEW_BY_FEATURES."""

    @property
    def filled(self) -> Mask:
        """Which entries are popular items that stand in where the model had no more."""
        return np.equal(self.origins, FILLED)

    def sources(self, model: Scorer, query: Query) -> Labels:
        by_features = self.by_features or model
        by_origin = [model.name, FILLER, f"new:{model.name}", f"new:{by_features.name}"]
        members = _members(model, query)
        if members is None and self.origins.size and not np.count_nonzero(self.origins):
            return model.sources(query, self.rows)  # The usual case: every entry is RANKED.
        if members and self.credits is not None:
            labels = np.array(by_origin + credit_labels(model, members), object)
            return labels[np.where(self.origins, self.origins, self.credits + len(by_origin))]
        labels, ranked = np.array(by_origin, object)[self.origins], self.origins == RANKED
        if ranked.any():
            labels[ranked] = model.sources(query, self.rows.where(ranked))
        return labels

    def proposers(self, model: Scorer, query: Query) -> Iterator[tuple[Scorer, list[int]]]:
        """Each model that put entries there, with those entries. Fillers have none."""
        members = _members(model, query)
        credited = [0] * len(self.origins) if self.credits is None else self.credits.tolist()
        proposers = [*(members or [model]), self.by_features or model]
        entries: dict[int, list[int]] = {}
        for entry, origin in enumerate(self.origins.tolist()):
            if origin != FILLED:
                number = -1 if origin == NEW_BY_FEATURES else credited[entry]
                entries.setdefault(number, []).append(entry)
        for number, own in entries.items():
            yield proposers[number], own


class _Asking(NamedTuple):
    """Some lists in the making, with their candidates so far."""

    query: Query
    excluded: Rows
    offers: Offers
    credits: Rows | None

    def take(self, rows: Offsets) -> _Asking:
        (found, has_more, arrivals), credits = self.offers, self.credits and self.credits.take(rows)
        offers = Offers(found.take(rows), has_more[rows], arrivals.take(rows))
        return _Asking(self.query.take(rows), self.excluded.take(rows), offers, credits)


def credit_labels(model: Scorer, members: list[Scorer]) -> list[str]:
    return [f"{model.name}:{member.name}" for member in members]


def _members(model: Scorer, query: Query) -> list[Scorer] | None:
    return model.members(query) if isinstance(model, Ensemble) else None


def rank(
    model: Scorer,
    query: Query,
    inventory: Inventory,
    k: int,
    served_with: Mapping[str, Scorer] | None = None,
) -> Lists:
    """k entries for each row, or all that the query and the rules permit.

    Candidates come in rounds whose sizes do not depend on k, so a short list is always the start
    of a longer one, even from an approximate index. A feature model among `served_with` helps to
    fill the places that are kept for new items.
    """
    if query.candidates is not None:
        inventory = inventory.only(np.isin(np.arange(len(inventory.eligible)), query.candidates))
    k, excluded = min(k, inventory.size), query.excluded(inventory.repeats)
    by_features = feature_model(served_with or {}) if inventory.new_share else None
    found, credits, has_more = _first_round(model, query, excluded, inventory)
    alike = None if by_features is model else by_features
    arrivals = _arrivals(alike, query, excluded, inventory, found)
    asking = _Asking(query, excluded, Offers(found, has_more, arrivals), credits)
    return _complete(model, asking, inventory, k)._replace(by_features=by_features)


def _first_round(
    model: Scorer, query: Query, excluded: Rows, inventory: Inventory
) -> tuple[Rows, Rows | None, Mask]:
    """Also says of each row whether the model may have more."""
    stored = inventory.stored if isinstance(model, Ensemble) and query.anchors is not None else None
    known = np.count_nonzero(stored.known[query.subjects]) if stored else 0
    if not stored or not known:
        found, credits = candidates_of(model, query, excluded, inventory)
        return found, credits, found.lengths == DEPTH
    if known == len(query):
        return stored.read(query.subjects, inventory.eligible)
    order = np.argsort(stored.known[query.subjects], kind="stable")
    parts = [
        _first_round(model, query.take(r), excluded.take(r), inventory)
        for r in np.split(order, [-known])
    ]
    found_parts, credit_parts, has_more = zip(*parts, strict=True)
    back = np.argsort(order)
    found, credits = (Rows.stack(list(rows)).take(back) for rows in (found_parts, credit_parts))
    return found, credits, np.concatenate(has_more)[back]


def candidates_of(
    model: Scorer, query: Query, excluded: Rows, inventory: Inventory, size: int = DEPTH
) -> tuple[Rows, Rows | None]:
    """One round of candidates, best first, and for an ensemble their credits."""
    members = _members(model, query)
    if members is None:
        return shortlist(model, query, excluded, inventory, size), None
    query = query.remembering()
    credits = pool(members, query, excluded, inventory, size)
    scored = credits.with_values(model.score(query, credits))
    return best_of(scored, excluded, inventory, size)[0], credits


def _arrivals(
    by_features: Scorer | None, query: Query, excluded: Rows, inventory: Inventory, found: Rows
) -> Rows:
    """The new items near the top of the model's order, then those near the feature model's."""
    if not inventory.new_share:
        return Rows(np.zeros(len(found.starts), np.int64), found.columns[:0], found.values[:0])
    reach = min(DEPTH, ceil(MATCHED_SHARE * inventory.size))

    def new_among(best: Rows, origin: int) -> Rows:
        new = best.where(inventory.new[best.columns] & (best.places < reach))
        return new.with_values(np.full(len(new.columns), origin))

    own = new_among(found, NEW_BY_MODEL)
    if not reach or not by_features:
        return own
    alike = shortlist(by_features, query, excluded, inventory, reach)
    return own.beside(new_among(alike, NEW_BY_FEATURES))


def _complete(model: Scorer, asking: _Asking, inventory: Inventory, k: int) -> Lists:
    """Lists that use up their candidates ask for more, in the categories that have room.

    Those that want the same ask together.
    """
    lists = _filled(asking, inventory, k)
    if len(lists.origins) == k * lists.rows.height:
        return lists
    order = np.arange(lists.rows.height)
    waiting, parts, height = [(order.copy(), asking, lists)], [], 0
    while waiting:
        askers, asking, lists = waiting.pop()
        parts.append(lists)
        order[askers] = height + np.arange(len(askers))
        height += len(askers)
        alike = defaultdict(list)
        for row in np.flatnonzero(asking.offers.has_more & (lists.rows.lengths < k)).tolist():
            listed = lists.rows.columns[lists.rows.span(row)]
            alike[inventory.full_categories(listed), max(DEPTH, 3 * len(listed))].append(row)
        for (full, size), rows in alike.items():
            more = _with_more(model, asking.take(np.array(rows)), inventory.without(full), size)
            waiting.append((askers[rows], more, _filled(more, inventory, k)))
    return _gather(parts, order) if len(parts) > 1 else parts[0]


def _filled(asking: _Asking, inventory: Inventory, k: int) -> Lists:
    rows, origins = fill_places(asking.offers, asking.excluded, inventory, k)
    credits = values_at(asking.credits, rows).astype(np.int32) if asking.credits else None
    return Lists(rows, origins, credits)


def _with_more(model: Scorer, asking: _Asking, room: Inventory, size: int) -> _Asking:
    """A further round, whose scores are no higher than the earlier ones."""
    query, excluded, (found, _, arrivals), credits = asking
    more, more_credits = candidates_of(model, query, excluded.beside(found), room, size)
    if credits and more_credits:
        # A pooled item that missed its round's cut is credited anew in this one.
        credits = found.with_values(values_at(credits, found)).beside(more_credits)
    lowest = np.full(len(query), np.inf, np.float32)
    np.minimum.at(lowest, found.owners, found.values)
    ceilings, scores = lowest[more.owners], more.values
    if credits:  # An ensemble's scores are relative to their round, so the round sinks as a whole.
        ceilings = np.nextafter(ceilings, -np.inf)
        scores = scores - np.maximum(scores[more.starts[more.owners]] - ceilings, 0)
    below = more.with_values(np.minimum(scores, ceilings))
    offers = Offers(found.beside(below), more.lengths == size, arrivals)
    return _Asking(query, excluded, offers, credits)


def _gather(parts: list[Lists], order: Offsets) -> Lists:
    """These rows of the parts' rows, counted end to end."""
    rows = Rows.stack([part.rows for part in parts])
    entries = rows.locate(order)[1]
    origins = np.concatenate([part.origins for part in parts])[entries]
    credits = [part.credits for part in parts if part.credits is not None]
    return Lists(rows.take(order), origins, np.concatenate(credits)[entries] if credits else None)
