"""Laying posted and withdrawn items over a release, a few at a time, before any flow has run."""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from twinbeat.core.rows import UNKNOWN, Positions, grown
from twinbeat.data.catalogue import VERSIONS, Catalogue
from twinbeat.data.eligibility import Sightings
from twinbeat.data.query import Query
from twinbeat.models.asking import proposals_of
from twinbeat.models.base import Scorer
from twinbeat.ranking.ensemble import Scorers, feature_model
from twinbeat.ranking.lists import DEPTH
from twinbeat.ranking.lookups import ItemChanges
from twinbeat.ranking.recommender import Recommender
from twinbeat.sources.attributes import attribute_schema
from twinbeat.warehouse.inbox.segments import Item

_ITEMS = dict.fromkeys(Item._fields, pl.String) | {"created": pl.Float64, "expires": pl.Float64}


@dataclass
class ItemNews:
    """What has not been laid over yet."""

    posted: dict[str, Item] = field(default_factory=dict)
    withdrawn: set[str] = field(default_factory=set)
    first_events: dict[str, float] = field(default_factory=dict)
    """The earliest time of a posted event on some items; infinity if they have no times."""

    def __bool__(self) -> bool:
        return bool(self.posted or self.withdrawn or self.first_events)


def with_items(
    base: Recommender, news: ItemNews, column_types: Mapping[str, str], blocked: Collection[str]
) -> Recommender:
    """It takes a few passes over the items, however much was laid over `base` before."""
    old, now = base.lookups, time.time()
    found = {id: old.items.find(id) for id in (*news.posted, *news.withdrawn, *news.first_events)}
    new = [id for id, position in found.items() if position == UNKNOWN]
    found |= {id: position for position, id in enumerate(new, len(old.items))}

    def positions(ids: Collection[str]) -> Positions:
        return np.array([found[id] for id in ids], np.int32)

    posted = positions(news.posted)
    catalogue = _catalogue(list(news.posted.values()), posted, column_types)
    seen = Sightings(positions(news.first_events), np.array(list(news.first_events.values())))
    changes = ItemChanges(
        pl.Series(new, dtype=pl.String), catalogue, [seen], positions(news.withdrawn)
    )
    lookups, models = old.with_items(changes, blocked, now), base.models
    if len(posted):
        arrivals = posted, catalogue.attributes, lookups.availability.closing > now
        models = Scorers.of({name: model.with_items(*arrivals) for name, model in models.items()})
    if stored := lookups.inventory.stored:
        holds = grown(stored.known, len(lookups.items), False)
        holds[posted] = holds[_neighbours(models, posted)] = False
        inventory = replace(lookups.inventory, stored=replace(stored, known=holds))
        lookups = replace(lookups, inventory=inventory)
    return replace(base, lookups=lookups, models=models)


def _catalogue(items: list[Item], positions: Positions, types: Mapping[str, str]) -> Catalogue:
    rows, attributes = pl.DataFrame(items, _ITEMS, orient="row"), pl.DataFrame()
    if types and items:
        decoded = rows["attributes"].str.json_decode(pl.Struct(attribute_schema(types)))
        attributes = decoded.struct.unnest()
    versions = rows.with_columns(item=positions, valid_from=np.inf, listed=True)
    return Catalogue(versions[VERSIONS.names()], attributes, dict(types))


def _neighbours(models: Mapping[str, Scorer], items: Positions) -> Positions:
    """Those whose stored lists a posted item could enter."""
    model = feature_model(models) if len(items) else None
    return proposals_of(model, Query.about(items), DEPTH).columns if model else items[:0]
