"""Histories with the events that were posted after the release, as the next refresh gives them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace

import numpy as np
import polars as pl

from twinbeat.core.ids import Id, text_of
from twinbeat.core.rows import UNKNOWN, Arrays, Mask
from twinbeat.data.event_log import marks_of
from twinbeat.data.event_types import PostRules, type_code
from twinbeat.data.events import Events
from twinbeat.data.histories import Histories
from twinbeat.data.logs import Logs
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.lookups import Lookups
from twinbeat.ranking.recommender import Recommender
from twinbeat.sources.cells import MISSING
from twinbeat.warehouse.inbox.segments import Event, stored_event_id


@dataclass(frozen=True)
class PostedEvents:
    rules: PostRules
    by_user: dict[str, list[Event]] = field(default_factory=dict)
    """Read at each query, so it may go on growing."""

    @staticmethod
    def after(release: Release, workspace: Workspace) -> PostedEvents:
        """A format 1 release does not say how it read events, so the settings must."""
        rules = release.manifest.posts or workspace.reopened().settings.posts()
        return PostedEvents(rules)

    def arrays(self, events: list[Event], items: list[int]) -> tuple[Events, Arrays]:
        """One user's posts in the order of posting, and their marks."""
        types, timed, ordered = self.rules
        ids = [event.event_id if timed else stored_event_id(event) for event in events]
        sessions, names = [event.session for event in events], [event.type for event in events]
        texts = {
            "event_id": ids,
            "session_id": sessions,
            "type": names,
            "source": [None] * len(ids),
        }
        marks = marks_of(pl.DataFrame(texts, dict.fromkeys(texts, pl.String)))
        meanings = {name: types.meaning(name) for name in set(names)}
        posts = Events.of(
            np.zeros(len(items), np.int32),
            np.array(items, np.int32),
            time=np.array([event.time / 1e6 if timed else np.nan for event in events]),
            type=np.array([type_code(name) for name in names], np.uint32),
            value=np.array([event.value for event in events]),
            weight=np.array([meanings[name].weight for name in names], np.float32),
            consumed=np.array([meanings[name].consumed for name in names]),
            ordered=(marks["session_id"] > 0) | (timed or ordered),
        )
        return posts, marks


def with_events(base: Recommender, posted: PostedEvents) -> Recommender:
    parts = {part.name: getattr(base.lookups, part.name) for part in fields(Lookups)}
    return replace(base, lookups=_WithEvents(**parts, posted=posted))


@dataclass(frozen=True)
class _WithEvents(Lookups):
    posted: PostedEvents
    worked_out: dict[str, tuple[int, Histories]] = field(default_factory=dict)
    """Each user's history, after so many of their posts."""

    def history_of(self, user: Id | None) -> Histories:
        name = "" if user is None else text_of(user)
        if not (events := self.posted.by_user.get(name)):
            return super().history_of(user)
        if name not in self.worked_out or self.worked_out[name][0] != len(events):
            events = events.copy()
            self.worked_out[name] = len(events), self._history_with(name, events)
        return self.worked_out[name][1]

    def _history_with(self, user: str, events: list[Event]) -> Histories:
        """An item with no position is one that cannot be listed, and that no model knows."""
        items = {item: self._position(item) for item in {event.item for event in events}}
        events = [event for event in events if items[event.item] != UNKNOWN]
        if not events:
            return super().history_of(user)
        posts, marks = self.posted.arrays(events, [items[event.item] for event in events])
        stored, position = self.histories, self.users.find(user)
        visitor = len(self.users) if position == UNKNOWN else position
        new = ~_repeats(posts, marks, stored.logs_of(np.array([visitor])))
        marks = {name: column[new] for name, column in marks.items()}
        fresh = Logs.of(np.full(np.count_nonzero(new), visitor), posts[new], marks)
        if not len(fresh):
            return super().history_of(user)
        stored = replace(stored, standards=stored.standards.widened(posts))
        history = stored.joined(fresh).histories(stored.standards)
        return replace(history, users=np.array([position], np.int32))

    def _position(self, item: str) -> int:
        position = self.items.find(item)
        if position != UNKNOWN and item in MISSING and not self.availability.described[position]:
            return UNKNOWN
        return position


def _repeats(posts: Events, marks: Arrays, stored: Logs) -> Mask:
    """Which posts the warehouse will take for events that it has. See docs/posting.md."""
    columns: Arrays = marks | {"item": posts.item, "time": posts.time, "value": posts.value}
    repeats, free = np.zeros(len(posts), np.bool_), np.ones(len(stored), np.bool_)
    for place in np.flatnonzero(np.isin(posts.item, stored.column("item"))):
        same = {name: stored.column(name) == own[place] for name, own in columns.items()}
        if marks["event_id"][place] and np.any(same["item"] & same["event_id"]):
            repeats[place] = True
            continue
        alike = free & same["item"] & same["time"] & same["value"]
        for name in ("event_id", "session_id", "type_text"):  # A file or post may leave these out.
            left_out = (stored.column(name) == 0) | (marks[name][place] == 0)
            alike &= same[name] | (left_out & ~stored.column("posted"))
        if alike.any():
            repeats[place], free[alike.argmax()] = True, False
    return repeats
