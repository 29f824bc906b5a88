"""What was posted after one release was made, and that release with it laid over."""

import logging
import math
import time
from dataclasses import replace

import polars as pl

from twinbeat.core.ids import text_of
from twinbeat.core.rows import UNKNOWN
from twinbeat.pipeline.releases.release import Manifest
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.posted_events import PostedEvents, with_events
from twinbeat.serving.posted_items import ItemNews, PostedItems, with_items
from twinbeat.sources.attributes import attribute_schema
from twinbeat.sources.cells import MISSING
from twinbeat.warehouse.inbox.segments import Batch, Event, Item

logger = logging.getLogger(__name__)


class Overlay:
    def __init__(self, released: Recommender, manifest: Manifest, events: PostedEvents) -> None:
        self.released, self.manifest = released, manifest
        self.place = manifest.inbox + 1, 0
        """In the inbox: all before it is in the release, or has been added here."""
        self._events = events
        self._items: dict[str, Item] = {}
        self._news = ItemNews(set(), {}, set(map(text_of, manifest.rules.get("block", ()))))
        self._outdated = False
        self._amended = with_events(released, events)

    def afresh(self) -> "Overlay":
        """The same release, with nothing posted."""
        return Overlay(self.released, self.manifest, replace(self._events, by_user={}))

    def add(self, batch: Batch) -> None:
        for event in batch.events:
            self._add_event(event)
        if batch.items or batch.withdrawn:
            self._items |= {item.item: item for item in batch.items}
            self._news.withdrawn.difference_update(item.item for item in batch.items)
            self._news.withdrawn.update(batch.withdrawn)
            self._outdated = True

    def amended(self) -> Recommender:
        """Most events need no work here. Items are laid over again when one changes."""
        if self._outdated:
            self._amended, self._outdated = with_events(self._with_items(), self._events), False
        self._amended = self._amended.at(time.time())
        return self._amended

    def _add_event(self, event: Event) -> None:
        if event.user is not None:
            self._events.by_user.setdefault(event.user, []).append(event)
        if event.item in MISSING:
            return
        moment = event.time / 1e6 if self._events.rules.timed else math.inf
        firsts, lookups = self._news.first_events, self._amended.lookups
        firsts[event.item] = min(firsts.get(event.item, math.inf), moment)
        position = lookups.items.find(event.item)
        if position == UNKNOWN:
            self._outdated |= lookups.availability.uncatalogued
        else:
            self._outdated |= lookups.availability.is_changed_by_event(position, moment)

    def _with_items(self) -> Recommender:
        try:
            return with_items(self.released, self._typed(list(self._items.values())), self._news)
        except Exception:  # As after a change of column types. Withdrawals must hold regardless.
            logger.exception("Posted items do not suit the release, and wait for the next")
            return with_items(self.released, self._typed([]), self._news)

    def _typed(self, items: list[Item]) -> PostedItems:
        schema = dict.fromkeys(Item._fields, pl.String) | {
            "created": pl.Float64,
            "expires": pl.Float64,
        }
        rows = pl.DataFrame(items, schema, orient="row")
        types, features = self.manifest.column_types, pl.DataFrame()
        if types:
            decoded = rows["attributes"].str.json_decode(pl.Struct(attribute_schema(types)))
            features = decoded.struct.unnest()
        return PostedItems(rows, features, types)
