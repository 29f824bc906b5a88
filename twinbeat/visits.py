"""Visits, and the steps from one item to the next within them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.grouping import group
from twinbeat.kernels import kernel
from twinbeat.rows import Doubles, Floats, Mask, Offsets, Positions, Rows

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset

PAUSE_MINUTES = 30.0


class Steps(NamedTuple):
    source: Positions
    target: Positions
    ages: Floats


def visits_of(data: Dataset, pause_minutes: float = PAUSE_MINUTES) -> Rows:
    """Each visit's items in order, with their ages in days as values."""
    if pause_minutes not in data.visits_by_pause:
        starts, events = visit_events(data, pause_minutes)
        ages = data.ages[events].astype(np.float32)
        data.visits_by_pause[pause_minutes] = Rows(starts, data.events.item[events], ages)
    return data.visits_by_pause[pause_minutes]


def visit_events(data: Dataset, pause_minutes: float = PAUSE_MINUTES) -> tuple[Offsets, Offsets]:
    """Where each visit starts, and the indices of its events. Visits are in order of their start.

    A visit is a session, or else a user's events up to a pause. Without times there is no pause.
    An item taken twice in a row counts once, and a visit of one item is left out.
    """
    events, (owners, sessions) = data.events, _owners(data)
    height, pause = sessions + data.n_users, 60.0 * pause_minutes
    numbers, lengths = _number_visits(owners, events.item, events.time, height, sessions, pause)
    counted = np.append(np.where(lengths > 1, np.cumsum(lengths > 1) - 1, -1), -1).astype(np.int32)
    return group(counted[numbers], int(counted.max()) + 1)


def sharing_visits(data: Dataset, marked: Mask) -> Mask:
    """The events that share a session with a marked one or, outside sessions, a user."""
    owners, sessions = _owners(data)
    touched = np.zeros(sessions + data.n_users, np.bool_)
    touched[owners[marked]] = True
    return touched[owners]


def _owners(data: Dataset) -> tuple[Positions, int]:
    """Each event's session, or else its user; and the number of sessions, which come first."""
    events = data.events
    sessions = int(events.session.max(initial=-1)) + 1
    return np.where(events.session >= 0, events.session, sessions + events.user), sessions


@kernel
def _number_visits(
    owners: Positions, items: Positions, times: Doubles, height: int, sessions: int, pause: float
) -> tuple[Positions, Positions]:
    """Each event's visit, or -1 if it repeats the item before; and each visit's length."""
    numbers, lengths = np.empty(len(owners), np.int32), np.zeros(len(owners), np.int32)
    open_visit, last_event = np.full(height, -1, np.int32), np.empty(height, np.int64)
    visits = 0
    for event, owner in enumerate(owners):
        before = last_event[owner]
        if open_visit[owner] < 0 or (owner >= sessions and times[event] - times[before] > pause):
            numbers[event] = open_visit[owner] = visits
            visits += 1
        else:
            numbers[event] = -1 if items[event] == items[before] else open_visit[owner]
        lengths[open_visit[owner]] += numbers[event] >= 0
        last_event[owner] = event
    return numbers, lengths[:visits]


def steps_of(visits: Rows, gap: int = 1) -> Steps:
    """Pairs of different items that stand `gap` places apart in one visit."""
    source, target, owners = visits.columns[:-gap], visits.columns[gap:], visits.owners
    steps = (owners[:-gap] == owners[gap:]) & (source != target)
    return Steps(source[steps], target[steps], visits.values[gap:][steps])
