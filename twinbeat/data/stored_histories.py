"""Everyone's history in a release. A refresh and a server add events to it with the same code."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.layers import pushed
from twinbeat.core.rows import UNKNOWN, Offsets, places_in, starts_of
from twinbeat.data.dataset import Dataset, Standards
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.logs import CELL, Logs

SPARE_DRAWS = 8
"""A sample draws this many visitors for each that it needs, since some have no history."""


@dataclass(frozen=True)
class StoredHistories:
    kind: Kind
    standards: Standards
    layers: list[Logs]
    """A visitor's whole log is in the last layer that has them."""

    @staticmethod
    def of(data: Dataset) -> StoredHistories:
        """Of its users."""
        log = data.log if data.log.user.min(initial=0) >= 0 else data.log[data.log.user >= 0]
        logs = Logs.of(log.user, log).summed(data.kind, data.standards)
        return StoredHistories(data.kind, data.standards, [logs])

    def logs_of(self, visitors: NDArray[Any]) -> Logs:
        """Of those among these visitors who have any, each once."""
        wanted, found = np.unique(visitors).astype(np.int64), []
        for layer in reversed(self.layers):
            rows = places_in(layer.visitors, wanted)
            found.append(layer.take(rows[rows >= 0]))
            wanted = wanted[rows < 0]
        return Logs.newest_of([logs for logs in found if len(logs)] or found[:1])

    def joined(self, fresh: Logs) -> Logs:
        """The whole logs of the visitors who have these further events."""
        return self.logs_of(fresh.visitors).followed_by(fresh).summed(self.kind, self.standards)

    def with_logs(self, joined: Logs) -> StoredHistories:
        stored = {name: joined.columns[name] for name in self.layers[0].columns}
        return replace(self, layers=pushed(self.layers, replace(joined, columns=stored)))

    def changed(self) -> Logs:
        """Of the visitors who have had an event since the base."""
        return Logs.newest_of(self.layers[1:] or [self.logs_of(np.zeros(0))])

    def of_one(self, user: int) -> Histories:
        for layer in reversed(self.layers) if user != UNKNOWN else ():
            if logs := layer.of_one(user):
                return logs.histories(self.standards)
        return self.take(np.array([user]))

    def take(self, users: NDArray[Any]) -> Histories:
        """UNKNOWN is a visitor with no history."""
        logs = self.logs_of(users[users >= 0])
        histories = logs.histories(self.standards).take(places_in(logs.visitors, users))
        return replace(histories, users=users.astype(np.int32))

    def lengths(self) -> Offsets:
        """How many items each user has, by position, up to the last user with an event."""
        lengths = np.zeros(1 + max(own.visitors[-1:].max(initial=-1) for own in self.layers), int)
        for layer in self.layers:
            first = layer.visitors.searchsorted(0)
            cells = starts_of(layer.column("role") == CELL)[layer.starts[first:]]
            lengths[layer.visitors[first:]] = np.diff(cells)
        return lengths

    def sample(self, size: int, rng: np.random.Generator) -> Histories:
        """Of users in the base who have a history."""
        visitors = self.layers[0].visitors
        users = visitors[visitors.searchsorted(0) :]
        drawn = self.take(rng.choice(users, min(SPARE_DRAWS * size, len(users)), replace=False))
        return drawn.take(np.flatnonzero(drawn.cells.lengths)[:size])
