"""A release with the items that were posted or withdrawn since, before any flow has run."""

from __future__ import annotations

import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.ids import IdMap, Texts
from twinbeat.core.rows import UNKNOWN, Mask, Positions, look_up
from twinbeat.data.eligibility import Availability
from twinbeat.data.query import Query
from twinbeat.models.asking import proposals_of
from twinbeat.models.base import Scorer
from twinbeat.ranking.ensemble import Scorers, feature_model
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import DEPTH
from twinbeat.ranking.options import Filter
from twinbeat.ranking.recommender import Recommender
from twinbeat.ranking.rules import category_names


class PostedItems(NamedTuple):
    """The last state of each posted item, row for row."""

    rows: pl.DataFrame
    """With `item`, `title`, `created` and `expires`."""
    features: pl.DataFrame
    """The catalogue's columns, typed."""
    column_types: Mapping[str, str]


class ItemNews(NamedTuple):
    """What else decides whether an item, posted or not, may be listed."""

    withdrawn: set[str]
    first_events: dict[str, float]
    """The earliest time of a posted event on each item; infinity if they have no times."""
    blocked: set[str]


def with_items(base: Recommender, posted: PostedItems, news: ItemNews) -> Recommender:
    old, now = base.lookups, time.time()
    known, arrived = old.items.to_series(), posted.rows["item"]
    if old.availability.uncatalogued:
        arrived = pl.concat([arrived, _ids(news.first_events)]).unique(maintain_order=True)
    ids = pl.concat([known, arrived.filter(~arrived.is_in(known.implode()))])
    items = IdMap.of(ids) if len(ids) > len(known) else old.items
    positions, everyone = items.find_all(posted.rows["item"]), np.arange(len(ids))
    titles = old.titles.to_series().extend_constant("", len(ids) - len(known))

    availability = _availability(old.availability, items, positions, posted.rows, news)
    eligible = availability.at(now)
    arrivals = positions, posted.features, availability.closing > now
    models = Scorers(base.models, lambda name: base.models[name].with_items(*arrivals))
    plain = Inventory.of(eligible, items.by_text, look_up(old.inventory.popularity, everyone, 0))
    categories = look_up(old.inventory.categories, everyone, UNKNOWN)
    categories[positions] = _categories(old.facets, posted, len(ids))
    inventory = replace(
        old.inventory,
        eligible=eligible,
        text_rank=plain.text_rank,
        popularity=plain.popularity,
        fillers=plain.fillers,
        categories=categories,
        new=look_up(old.inventory.new, everyone, True),
    )
    if stored := inventory.stored:
        holds = look_up(stored.known, everyone, False)
        holds[positions] = holds[_neighbours(models, positions)] = False
        inventory = replace(inventory, stored=stored._replace(known=holds))

    own = Facets.of(posted.features, posted.column_types, old.facets.category)
    own = replace(own, n_items=len(positions))
    lookups = replace(
        old,
        items=items,
        titles=Texts.of(titles.scatter(positions, posted.rows["title"])),
        inventory=inventory,
        facets=FacetsWithPosts(
            **vars(replace(old.facets, n_items=len(ids))),
            released=old.facets,
            posted=own,
            positions=positions,
        ),
        availability=availability,
        good_until=availability.next_change(now),
    )
    return replace(base, lookups=lookups, models=models)


def _availability(
    released: Availability, items: IdMap, positions: Positions, rows: pl.DataFrame, news: ItemNews
) -> Availability:
    created, expires = rows["created"].to_numpy(), rows["expires"].fill_null(np.inf).to_numpy()
    availability = released.grown(len(items)).changed(
        positions, described=True, listed=True, created=created, expires=expires
    )
    withdrawn, blocked, seen = (
        items.find_all(_ids(ids)) for ids in (news.withdrawn, news.blocked, news.first_events)
    )
    firsts = np.fromiter(news.first_events.values(), np.float64)[seen >= 0]
    seen = seen[seen >= 0]
    return (
        availability.changed(withdrawn[withdrawn >= 0], described=True, listed=False)
        .changed(blocked[blocked >= 0], blocked=True)
        .changed(seen, seen=True, first_event=np.minimum(availability.first_event[seen], firsts))
    )


def _ids(ids: Collection[str]) -> pl.Series:
    return pl.Series(list(ids), dtype=pl.String)


@dataclass(frozen=True, kw_only=True)
class FacetsWithPosts(Facets):
    released: Facets
    posted: Facets
    positions: Positions

    def matching(self, conditions: Iterable[Filter]) -> Mask:
        conditions = list(conditions)
        allowed = look_up(self.released.matching(conditions), np.arange(self.n_items), False)
        shared = all(test.column in self.posted.columns for test in conditions)
        allowed[self.positions] = shared and self.posted.matching(conditions)
        return allowed

    def of_item(self, position: int) -> dict[str, list[str | float]]:
        rows = np.flatnonzero(self.positions == position)
        return self.posted.of_item(int(rows[0])) if len(rows) else self.released.of_item(position)


def _neighbours(models: Mapping[str, Scorer], items: Positions) -> Positions:
    """Those whose stored lists a posted item could enter."""
    model = feature_model(models) if len(items) else None
    return proposals_of(model, Query.about(items), DEPTH).columns if model else items[:0]


def _categories(facets: Facets, posted: PostedItems, n_items: int) -> Positions:
    """A category that the release lacks gets the next free number."""
    if facets.category not in posted.features.columns or facets.category_ids is None:
        return np.full(len(posted.rows), UNKNOWN, np.int32)
    names = category_names(posted.features[facets.category])
    known = facets.category_ids.to_series()
    everything = pl.concat([known, names.drop_nulls()]).unique(maintain_order=True)
    return np.minimum(IdMap.of(everything).find_all(names), n_items - 1)
