"""Each user's events as a release keeps them, so that a post can join them as in a refresh."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from twinbeat.core.grouping import group
from twinbeat.core.rows import Arrays, Mask, Offsets, Rows
from twinbeat.data.catalogue import Catalogue
from twinbeat.data.dataset import Dataset, Standards
from twinbeat.data.events import Events
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.timelines import Timelines

FACTS = ("item", "time", "type", "value", "weight", "consumed", "ordered")
MARKS = ("event_id", "session_id", "type_text", "posted")
"""What tells whether a post repeats an event. Text is a hash, and 0 if there is none."""


def marks_of(events: pl.DataFrame) -> pl.DataFrame:
    texts = pl.col("event_id", "session_id", "type")
    hashes = pl.when(texts.is_not_null()).then(texts.hash() % (2**32 - 1) + 1).otherwise(0)
    return events.select(hashes.cast(pl.UInt32), posted=pl.col("source").is_null()).rename(
        {"type": "type_text"}
    )


@dataclass(frozen=True)
class UserLogs:
    kind: Kind
    starts: Offsets
    columns: Arrays
    """`FACTS` and `MARKS`. One that is the same for every event has a single entry."""
    standards: Standards

    @staticmethod
    def of(data: Dataset, marks: pl.DataFrame) -> UserLogs:
        starts, order = group(data.log.user, data.n_users)
        columns = {name: getattr(data.log, name) for name in FACTS}
        columns |= {name: marks[name].to_numpy() for name in MARKS}
        for name, column in columns.items():
            constant = (column == column[:1]).all() or np.isnan(column[-1:]).all()
            columns[name] = column[:1] if constant else column[order]
        return UserLogs(data.kind, starts, columns, data.standards)

    def timelines(self) -> Timelines:
        items, weights, *columns = (
            np.broadcast_to(self.columns[name], self.starts[-1])
            for name in ("item", "weight", "time", "type", "value")
        )
        return Timelines(Rows(self.starts, items, weights), *columns)

    def history_with(self, user: int, posts: Arrays) -> Histories:
        """`posts` has `FACTS` and `MARKS`, in the order of posting. The user may be UNKNOWN."""
        span = self.starts[user : user + 2] if user >= 0 else (0, 0)
        stored = {
            name: column[np.minimum(np.arange(*span), len(column) - 1)]
            for name, column in self.columns.items()
        }
        new = ~_repeats(posts, stored)
        facts = {name: np.append(stored[name], posts[name][new]) for name in FACTS}
        # Numbered afresh, so that the work does not grow with the catalogue.
        items, places = np.unique(facts.pop("item"), return_inverse=True)
        log = Events.of(np.zeros(len(places), np.int32), places.astype(np.int32), **facts)
        log = log[np.lexsort((log.ordered, np.nan_to_num(log.time, nan=-np.inf)))]
        history = Dataset(self.kind, 1, len(items), log, _NO_CATALOGUE, self.standards).histories
        cells, barred = history.cells, history.barred
        own = replace(log, item=items[log.item])
        return replace(
            history,
            users=np.array([user], np.int32),
            cells=cells._replace(columns=items[cells.columns]),
            barred=barred and barred._replace(columns=items[barred.columns]),
            read_events=lambda: Timelines.of(own, lambda events: events.user, 1),
        )


_NO_CATALOGUE = Catalogue.empty()


def _repeats(posts: Arrays, stored: Arrays) -> Mask:
    """Which posts the warehouse will take for events that it has. See docs/posting.md."""
    repeats, free = np.zeros(len(posts["item"]), np.bool_), np.ones(len(stored["item"]), np.bool_)
    for place in np.flatnonzero(np.isin(posts["item"], stored["item"])):
        same = {name: stored[name] == posts[name][place] for name in stored}
        if posts["event_id"][place] and np.any(same["item"] & same["event_id"]):
            repeats[place] = True
            continue
        alike = free & same["item"] & same["time"] & same["value"]
        for name in ("event_id", "session_id", "type_text"):  # A file or post may leave these out.
            left_out = (stored[name] == 0) | (posts[name][place] == 0)
            alike &= same[name] | (left_out & ~stored["posted"])
        if alike.any():
            repeats[place], free[alike.argmax()] = True, False
    return repeats
