"""The sets of items that were taken together."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from twinbeat.query import Histories
from twinbeat.rows import UNKNOWN, Rows

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset


def baskets_of(data: Dataset) -> Histories:
    """A history for each user and, on clicks, one for each anonymous visit."""
    users = data.histories
    anonymous = (data.events.user < 0) & (data.events.session >= 0)
    if data.kind != "clicks" or not anonymous.any():
        return users
    events = data.events[anonymous]
    as_users = replace(events, user=events.session)
    visits = replace(data, events=as_users, n_users=int(events.session.max()) + 1).histories
    return Histories(
        np.append(users.users, np.full_like(visits.users, UNKNOWN)),
        Rows.stack([users.cells, visits.cells]),
        np.append(users.ages, visits.ages + np.float32(data.ages[anonymous][-1])),
        np.append(users.consumed, visits.consumed),
    )
