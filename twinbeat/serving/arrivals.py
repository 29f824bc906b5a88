"""What was posted after one release was made, and that release with it laid over."""

import logging
import math
import time
from collections import defaultdict

import polars as pl

from twinbeat.dataset import SECONDS_A_DAY
from twinbeat.ids import text_of
from twinbeat.inbox.segments import Batch, Item
from twinbeat.recommender import Recommender
from twinbeat.releases.release import Manifest
from twinbeat.serving.overlay import PostedEvent, PostedItems, with_events, with_items
from twinbeat.sources.attributes import attribute_schema

logger = logging.getLogger(__name__)


class Arrivals:
    def __init__(self, released: Recommender, manifest: Manifest) -> None:
        self.released, self.manifest = released, manifest
        self.place = manifest.inbox + 1, 0
        """In the inbox: all before it is in the release, or has been added here."""
        self._events: defaultdict[str, list[PostedEvent]] = defaultdict(list)
        self._items: dict[str, Item] = {}
        self._withdrawn: set[str] = set()
        self._good_until = math.inf
        self._amended = with_events(released, self._events)

    def add(self, batch: Batch) -> None:
        for event in batch.events:
            if event.user is not None:
                self._events[event.user].append(
                    PostedEvent(event.item, event.value, event.consumed)
                )
        if batch.items or batch.withdrawn:
            self._items |= {item.item: item for item in batch.items}
            self._withdrawn.difference_update(item.item for item in batch.items)
            self._withdrawn.update(batch.withdrawn)
            self._good_until = -math.inf

    def amended(self) -> Recommender:
        """Events need no work here. Items are laid over again when one changes or expires."""
        if (now := time.time()) >= self._good_until:
            closing = {name: self._closing(item) for name, item in self._items.items()}
            hidden = {name for name, at in closing.items() if at <= now} | self._withdrawn
            hidden.update(map(text_of, self.manifest.rules.get("block", ())))
            self._amended = with_events(self._with_items(hidden), self._events)
            self._good_until = min((at for at in closing.values() if at > now), default=math.inf)
        return self._amended

    def _with_items(self, hidden: set[str]) -> Recommender:
        try:
            return with_items(self.released, self._typed(list(self._items.values())), hidden)
        except Exception:  # As after a change of column types. Withdrawals must hold regardless.
            logger.exception("Posted items do not suit the release, and wait for the next")
            return with_items(self.released, self._typed([]), hidden)

    def _closing(self, item: Item) -> float:
        closing = math.inf if item.expires is None else item.expires
        max_age_days = self.manifest.rules.get("max_age_days")
        if max_age_days and item.created is not None:
            return min(closing, item.created + float(max_age_days) * SECONDS_A_DAY)
        return closing

    def _typed(self, items: list[Item]) -> PostedItems:
        ids, titles, attributes = (
            pl.Series([getattr(item, name) for item in items], dtype=pl.String)
            for name in ("item", "title", "attributes")
        )
        types, features = self.manifest.column_types, pl.DataFrame()
        if types:
            features = attributes.str.json_decode(
                pl.Struct(attribute_schema(types))
            ).struct.unnest()
        return PostedItems(ids, titles, features, types)
