"""Visits, and the steps from one item to the next within them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from twinbeat.grouping import group
from twinbeat.rows import Floats, Offsets, Positions, Rows, starts_of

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
    events = data.events
    sessions = int(events.session.max(initial=-1)) + 1
    owner = np.where(events.session >= 0, events.session, sessions + events.user).astype(np.int32)
    order = group(owner, sessions + data.n_users)[1]
    owner, items = owner[order], events.item[order]
    opens = np.ones(len(order), np.bool_)
    paused = np.diff(events.time[order]) > 60 * pause_minutes
    opens[1:] = (owner[1:] != owner[:-1]) | (paused & (owner[1:] >= sessions))
    moves = opens | (items != np.roll(items, 1))
    order, firsts = order[moves], np.flatnonzero(opens[moves])
    visits = Rows(np.append(firsts, len(order)), items[moves], np.empty(0, np.float32))
    by_start = np.argsort(order[firsts], kind="stable")
    lengths, entries = visits.locate(by_start[visits.lengths[by_start] > 1])
    return starts_of(lengths), order[entries]


def steps_of(visits: Rows, gap: int = 1) -> Steps:
    """Pairs of different items that stand `gap` places apart in one visit."""
    source, target, owners = visits.columns[:-gap], visits.columns[gap:], visits.owners
    steps = (owners[:-gap] == owners[gap:]) & (source != target)
    return Steps(source[steps], target[steps], visits.values[gap:][steps])
