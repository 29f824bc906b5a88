"""What was posted after one release was made, and that release with it laid over."""

import logging
import math
import time
from dataclasses import replace

from twinbeat.core.ids import text_of
from twinbeat.core.rows import UNKNOWN
from twinbeat.pipeline.releases.release import Manifest
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.posted_events import PostedEvents, with_events
from twinbeat.serving.posted_items import ItemNews, with_items
from twinbeat.sources.cells import MISSING
from twinbeat.warehouse.inbox.segments import Batch, Event

logger = logging.getLogger(__name__)


class Overlay:
    def __init__(self, released: Recommender, manifest: Manifest, events: PostedEvents) -> None:
        self.released, self.manifest = released, manifest
        self.place = manifest.inbox + 1, 0
        """In the inbox: all before it is in the release, or has been added here."""
        self._events = events
        self._blocked = set(map(text_of, manifest.rules.get("block", ())))
        self._news, self._first_events = ItemNews(), dict[str, float]()
        self._amended = with_events(released, events)

    def afresh(self) -> "Overlay":
        """The same release, with nothing posted."""
        return Overlay(self.released, self.manifest, replace(self._events, by_user={}))

    def add(self, batch: Batch) -> None:
        for event in batch.events:
            self._add_event(event)
        news = self._news
        for item in batch.items:
            news.posted[item.item] = item
            news.withdrawn.discard(item.item)
            if item.item in self._first_events:
                news.first_events[item.item] = self._first_events[item.item]
        news.withdrawn.update(batch.withdrawn)

    def amended(self) -> Recommender:
        """Most events need no work here. They join their user's history when that is asked for."""
        if self._news:
            self._amended, self._news = with_events(self._with_news(), self._events), ItemNews()
        self._amended = self._amended.at(time.time())
        return self._amended

    def _add_event(self, event: Event) -> None:
        if event.user is not None:
            self._events.by_user.setdefault(event.user, []).append(event)
        if event.item in MISSING:
            return
        moment = event.time / 1e6 if self._events.rules.timed else math.inf
        firsts, lookups = self._first_events, self._amended.lookups
        moment = firsts[event.item] = min(firsts.get(event.item, math.inf), moment)
        position, availability = lookups.items.find(event.item), lookups.availability
        if event.item in self._news.posted or (
            availability.uncatalogued
            if position == UNKNOWN
            else availability.is_changed_by_event(position, moment)
        ):
            self._news.first_events[event.item] = moment

    def _with_news(self) -> Recommender:
        known = self.manifest.column_types, self._blocked
        try:
            return with_items(self._amended, self._news, *known)
        except Exception:  # As after a change of column types. Withdrawals must hold regardless.
            logger.exception("Posted items do not suit the release, and wait for the next")
            return with_items(self._amended, replace(self._news, posted={}), *known)
