"""Visits, and the steps from one item to the next within them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.core.grouping import group
from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Positions, Rows

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

PAUSE_MINUTES = 30.0
MOST_REPEATS = 3
"""Of one item in one visit, so that going to and fro between two does not link them for all."""


class Steps(NamedTuple):
    source: Positions
    target: Positions
    ages: Floats


def visits_of(
    data: Dataset, pause_minutes: float = PAUSE_MINUTES, only_ordered: bool = False
) -> Rows:
    """Each visit's items in order, with their ages in days as values."""
    key = pause_minutes, only_ordered and not data.events.ordered.all()
    if key not in data.remembered_visits:
        starts, events = visit_events(data, *key)
        ages = data.ages[events].astype(np.float32)
        data.remembered_visits[key] = Rows(starts, data.events.item[events], ages)
    return data.remembered_visits[key]


def visit_events(
    data: Dataset, pause_minutes: float = PAUSE_MINUTES, only_ordered: bool = False
) -> tuple[Offsets, Offsets]:
    """Where each visit starts, and the indices of its events. Visits are in order of their start.

    A visit is a session, or else a user's events up to a pause. Without times there is no pause,
    and where order means nothing, a visit is a user's items, shuffled. Dislikes are left out. An
    item taken twice in a row counts once, and a visit of one item is left out.
    """
    events, (owners, sessions) = data.events, _owners(data)
    height, pause = sessions + data.n_users, 60.0 * pause_minutes
    owners[(events.value < data.standards.scale.neutral) | (only_ordered & ~events.ordered)] = -1
    sequence = events.item, events.time, events.ordered
    numbers, lengths = _number_visits(owners, *sequence, height, sessions, pause)
    counted = np.append(np.where(lengths > 1, np.cumsum(lengths > 1) - 1, -1), -1).astype(np.int32)
    visits = group(counted[numbers], int(counted.max()) + 1)
    return _without_excess_repeats(*visits, events.item, data.n_items)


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
    owners: Positions,
    items: Positions,
    times: Doubles,
    ordered: Mask,
    height: int,
    sessions: int,
    pause: float,
) -> tuple[Positions, Positions]:
    """Each event's visit, or -1 if it has no owner or repeats an item; and each visit's length."""
    numbers, lengths = np.full(len(owners), -1, np.int32), np.zeros(len(owners), np.int32)
    open_visit, last_event = np.full(height, -1, np.int32), np.empty(height, np.int64)
    visits = 0
    for event, owner in enumerate(owners):
        if owner < 0:
            continue
        before = last_event[owner]
        if open_visit[owner] < 0 or (
            owner >= sessions and _apart(times, ordered, before, event, pause)
        ):
            numbers[event] = open_visit[owner] = visits
            visits += 1
        else:
            numbers[event] = -1 if items[event] == items[before] else open_visit[owner]
        lengths[open_visit[owner]] += numbers[event] >= 0
        last_event[owner] = event
    return numbers, lengths[:visits]


@kernel
def _apart(times: Doubles, ordered: Mask, before: int, event: int, pause: float) -> bool:
    """Timed, ordered and shuffled events never share a visit."""
    if np.isnan(times[before]):
        return bool(ordered[before] != ordered[event] or not np.isnan(times[event]))
    return bool(times[event] - times[before] > pause)


@kernel
def _without_excess_repeats(
    starts: Offsets, events: Offsets, items: Positions, n_items: int
) -> tuple[Offsets, Offsets]:
    counts, kept_starts, size = np.zeros(n_items, np.int32), np.zeros_like(starts), 0
    for visit in range(len(starts) - 1):
        for event in events[starts[visit] : starts[visit + 1]]:
            if counts[items[event]] < MOST_REPEATS:
                counts[items[event]] += 1
                events[size] = event
                size += 1
        kept_starts[visit + 1] = size
        for event in events[kept_starts[visit] : size]:
            counts[items[event]] = 0
    return kept_starts, events[:size]


def steps_of(visits: Rows, gap: int = 1) -> Steps:
    """Pairs of different items that stand `gap` places apart in one visit."""
    source, target, owners = visits.columns[:-gap], visits.columns[gap:], visits.owners
    steps = (owners[:-gap] == owners[gap:]) & (source != target)
    return Steps(source[steps], target[steps], visits.values[gap:][steps])
