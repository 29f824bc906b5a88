"""Vectors for new items, from the trained items beside them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from twinbeat.kernels import kernel
from twinbeat.rows import Floats, Mask, Offsets, Rows
from twinbeat.word2vec.lanes import add, dot

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset


def visits_with(data: Dataset, marked: Mask) -> Mask:
    """The events that share a session with a marked one or, outside sessions, a user."""
    events = data.events
    sessions = int(events.session.max(initial=-1)) + 1
    owners = np.where(events.session >= 0, events.session, sessions + events.user)
    touched = np.zeros(sessions + data.n_users, np.bool_)
    touched[owners[marked]] = True
    return touched[owners]


@kernel
def fold_in(visits: Rows, slots: Offsets, height: int, known: Floats, window: int) -> Floats:
    """A row for each item with a slot: the mean direction and mean length of its context.

    Its context is the `window` nearest items with a vector on each side of each occurrence, each
    weighing 1 / distance. An item without context gets zeros.
    """
    sums = np.zeros((height, known.shape[1]), np.float32)
    weights, lengths = np.zeros(height), np.zeros(height)
    places = np.empty(len(visits.columns), np.int64)
    for visit in range(len(visits.starts) - 1):
        entries = range(visits.starts[visit], visits.starts[visit + 1])
        count = 0
        for entry in entries:
            item = visits.columns[entry]
            places[count] = entry
            count += item < len(known) and dot(known, item, known, item) > 0
        passed = 0
        for entry in entries:
            passed += passed < count and places[passed] == entry
            if (slot := slots[visits.columns[entry]]) < 0:
                continue
            for near in places[max(passed - window, 0) : min(passed + window, count)]:
                item, weight = visits.columns[near], 1 / abs(near - entry)
                length = np.sqrt(dot(known, item, known, item))
                add(sums, slot, known, item, weight / length)
                weights[slot] += weight
                lengths[slot] += weight * length
    vectors = np.zeros((height, known.shape[1]), np.float32)
    for slot in range(height):
        if (size := np.sqrt(dot(sums, slot, sums, slot))) > 0:
            add(vectors, slot, sums, slot, lengths[slot] / weights[slot] / size)
    return vectors
