"""The events before and since a fit, as far as they tell whether the data has moved."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Mask, Positions, look_up
from twinbeat.data.dataset import Dataset
from twinbeat.data.events import Events

SAMPLE = 200_000


class Traffic(NamedTuple):
    known_users: Mask
    known_items: Mask
    """Those that had an event before the fit."""
    before: Positions
    since: Positions
    """The items of the last `SAMPLE` events on each side of it."""
    events: int = 0
    arrivals: int = 0
    """How many came since, and how many of those have a user or an item that was not known."""

    @staticmethod
    def of(data: Dataset, last_serial_fitted: int, users_fitted: int = 0) -> "Traffic":
        """The first `users_fitted` users are known, though `data` may lack their events."""
        events, fresh = data.events, data.events.serial > last_serial_fitted
        users, items = events.user[~fresh], events.item[~fresh]
        known_users, known_items = np.zeros(data.n_users, bool), np.zeros(data.n_items, bool)
        known_users[:users_fitted] = known_users[users[users >= 0]] = known_items[items] = True
        before = Traffic(known_users, known_items, items[-SAMPLE:].copy(), items[:0].copy())
        return before.extended(events[fresh])

    def extended(self, fresh: Events) -> "Traffic":
        known = look_up(self.known_users, fresh.user, False) | (fresh.user < 0)
        known &= look_up(self.known_items, fresh.item, False)
        return self._replace(
            since=np.append(self.since, fresh.item)[-SAMPLE:],
            events=self.events + len(fresh),
            arrivals=self.arrivals + int(np.count_nonzero(~known)),
        )

    @property
    def newest(self) -> Positions:
        return np.append(self.before, self.since)[-SAMPLE:]
