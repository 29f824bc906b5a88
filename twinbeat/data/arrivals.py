"""What a model is shown of the data that came after its fit."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from twinbeat.core.rows import Mask, Positions
from twinbeat.data.histories import Histories

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


@dataclass(frozen=True)
class Arrivals:
    """A later snapshot, and what it holds that the model's last placement, or its fit, did not."""

    data: Dataset
    fresh: Mask
    """Over `data.events`. Events may also have been removed since."""
    eligible: Mask
    """Over the items. An index may drop the others, but they can still be asked about."""
    only_aged: bool = field(default=False, kw_only=True)
    """Whether the events that it lacks since then have all merely left the window."""


@dataclass(frozen=True)
class Increment(Arrivals):
    """One refresh's arrivals, where nothing was removed.

    `data` has the events of only some visitors: those with a fresh event, and the takers of the
    `due` items. Its catalogue has only the new versions of items.
    """

    before: Dataset
    """The same visitors without the fresh events. A sum changes by that of `data` less this."""
    days: float
    """How far the clock has moved, and so how much older every event has become."""
    due: Mask
    """The items that have gained enough takers to be placed again."""
    takers: Positions
    """How many each item has, among all visitors."""
    changed_users: Histories
    """Of everyone who has had a fresh event since the last whole placement, by rising position."""
