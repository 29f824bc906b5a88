"""The sets of items that were taken together."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from twinbeat.core.rows import Rows
from twinbeat.data.histories import Histories

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


def baskets_of(data: Dataset) -> Histories:
    """A history for each user and, on clicks, one for each anonymous visit."""
    users = data.histories
    if data.kind != "clicks" or not len(visits := data.anonymous_visits):
        return users
    return Histories(
        np.append(users.users, visits.users),
        Rows.stack([users.cells, visits.cells]),
        np.append(users.ages, visits.ages),
        np.append(users.consumed, visits.consumed),
    )
