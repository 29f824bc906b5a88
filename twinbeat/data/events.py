"""Events as parallel arrays, and which of them a later rejection cancels."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Positions, look_up, mix


@dataclass(frozen=True)
class Events:
    """Oldest first; equal times keep the order in which they were stored."""

    user: Positions
    """UNKNOWN in an anonymous visit."""
    item: Positions
    time: Doubles
    """Seconds since 1970, or NaN. Untimed events come first."""
    value: Doubles
    """In the data's own units; 1 where the source has no values."""
    session: Positions
    """UNKNOWN where the source has no sessions."""
    serial: Offsets
    """Grows with the order of storing, so it tells which events a model has not seen."""
    type: NDArray[np.uint32]
    """See `type_code`."""
    weight: Floats
    consumed: Mask
    target: Mask
    """These three are the `Meaning` of the event's type."""
    ordered: Mask
    """False where the order of rows means nothing. Such events are shuffled."""

    @staticmethod
    def of(user: Positions, item: Positions, **given: NDArray[Any]) -> Events:
        """What is not given is as in an ordered log with no times, values, sessions or types."""
        size = len(item)
        plain: dict[str, Any] = {
            "time": np.full(size, np.nan),
            "value": np.ones(size),
            "session": np.full(size, -1, np.int32),
            "serial": np.arange(size),
            "type": np.zeros(size, np.uint32),
            "weight": np.ones(size, np.float32),
            **{flag: np.ones(size, np.bool_) for flag in ("consumed", "target", "ordered")},
        }
        return Events(user, item, **plain | given)

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, which: NDArray[Any] | slice) -> Events:
        return Events(*(getattr(self, field.name)[which] for field in fields(self)))

    @property
    def visitor(self) -> Positions:
        """The user or, in an anonymous visit, a number for the session beyond those of users."""
        if self.user.min(initial=0) >= 0:
            return self.user
        return np.where(self.user >= 0, self.user, self.user.max() + 1 + self.session)


def sequence(user: NDArray[Any], item: Positions, time: Doubles, ordered: Mask) -> Offsets:
    """The order of `Events`. Those that it does not tell apart stay as they are given.

    Events whose order means nothing come first, in an order that owes nothing to that of the rows.
    """
    moments = np.where(np.isnan(time), -np.inf, time)
    if ordered.all():
        return np.argsort(moments, kind="stable")
    shuffled, kept = np.flatnonzero(~ordered), np.flatnonzero(ordered)
    lots = mix((item[shuffled].astype(np.int64) << 32) + user[shuffled])
    return np.append(
        shuffled[np.argsort(lots, kind="stable")], kept[np.argsort(moments[kept], kind="stable")]
    )


def settle(log: Events) -> tuple[Mask, Offsets]:
    """Which events speak for their item; and one event for each pair that is barred without one.

    A rejection cancels its visitor's events on that item. Only by consuming the item later do they
    take it back. An event of weight 0 bars its item if its type is consumed.
    """
    standing = log.weight > 0
    if standing.all():
        return standing, np.zeros(0, np.int64)
    visitors, rejections = log.visitor, np.flatnonzero(log.weight < 0)[::-1]

    def pairs(events: Offsets) -> Offsets:
        return (visitors[events].astype(np.int64) << 32) + log.item[events]

    rejected, firsts = np.unique(pairs(rejections), return_index=True)
    rejections = rejections[firsts]
    suspects = np.flatnonzero(standing & np.isin(visitors, visitors[rejections]))
    places = np.searchsorted(rejected, pairs(suspects))
    found = look_up(rejected, places, -1) == pairs(suspects)
    suspects, places = suspects[found], places[found]
    later = _follow(log, suspects, rejections[places])
    lifted = np.bincount(places, later & log.consumed[suspects], len(rejected)) > 0
    standing[suspects] = later & lifted[places]

    barring = np.append(rejections[~lifted], np.flatnonzero((log.weight == 0) & log.consumed))
    return standing, barring[np.unique(pairs(barring), return_index=True)[1]]


def _follow(log: Events, events: Offsets, others: Offsets) -> Mask:
    """Whether each event is known to have come after the other."""
    in_sequence = np.isnan(log.time) & log.ordered
    by_place = in_sequence[events] & in_sequence[others] & (events > others)
    return np.asarray(by_place | (log.time[events] > log.time[others]))
