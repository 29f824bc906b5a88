"""Filling a list place by place, so that no place depends on a later one."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Mask, Offsets, Positions, Rows
from twinbeat.core.scratch import SLOTS
from twinbeat.ranking.best import FLAGS, mark
from twinbeat.ranking.inventory import Inventory

Origins: TypeAlias = NDArray[np.int8]
RANKED, FILLED, NEW_BY_MODEL, NEW_BY_FEATURES = range(4)


class Offers(NamedTuple):
    found: Rows
    """The model's candidates, best first."""
    has_more: Mask
    """Whether the model may have more. If so, a list stops short rather than take a filler."""
    arrivals: Rows
    """Well-matched new items, best first. Values are their origins."""


def fill_places(
    offers: Offers, excluded: Rows, inventory: Inventory, k: int
) -> tuple[Rows, Origins]:
    rules = inventory.categories, inventory.new, inventory.cap, float(inventory.new_share)
    starts, items, scores, origins = _fill(
        offers.found,
        offers.has_more,
        offers.arrivals,
        excluded,
        inventory.fillers,
        inventory.eligible,
        inventory.popularity,
        *rules,
        k,
        FLAGS.zeros(len(inventory.eligible)),
        SLOTS.zeros(len(inventory.categories) if inventory.cap else 0),
    )
    return Rows(starts, items, scores), origins


@kernel
def _fill(
    found: Rows,
    has_more: Mask,
    arrivals: Rows,
    excluded: Rows,
    fillers: Positions,
    eligible: Mask,
    popularity: Floats,
    categories: Positions,
    new: Mask,
    cap: int,
    new_share: float,
    k: int,
    barred: Mask,
    counts: Positions,
) -> tuple[Offsets, Positions, Floats, Origins]:
    """Place p takes an arrival if fewer than ⌊p · new_share⌋ new items precede it, else the next
    candidate, else a filler; always the first that is not listed and whose category has room.

    An arrival scores as the entry before it. A filler scores its popularity, below the model's.
    """
    height = len(found.starts) - 1
    starts = np.zeros(height + 1, np.int64)
    items = np.empty(height * k, np.int32)
    scores = np.empty(height * k, np.float32)
    origins = np.empty(height * k, np.int8)
    rules = eligible, barred, categories, counts, cap
    size = 0
    for row in range(height):
        mark(barred, excluded, row, True)
        entry, end = found.starts[row], found.starts[row + 1]
        arrival, last_arrival = arrivals.starts[row], arrivals.starts[row + 1]
        score = found.values[entry] if entry < end else 1.0
        shift = min(found.values[end - 1], 0.0) - 2.0 if entry < end else 0.0
        filler, listed_new = np.int64(0), 0
        for place in range(1, k + 1):
            arrival = _first_open(arrivals.columns, arrival, last_arrival, *rules)
            entry = _first_open(found.columns, entry, end, *rules)
            if arrival < last_arrival and listed_new < int(place * new_share + 1e-9):
                item, origins[size] = arrivals.columns[arrival], int(arrivals.values[arrival])
            elif entry < end:
                item, score, origins[size] = found.columns[entry], found.values[entry], RANKED
            elif has_more[row]:
                break
            else:
                filler = _first_open(fillers, filler, len(fillers), *rules)
                if filler == len(fillers):
                    break
                item = fillers[filler]
                score, origins[size] = popularity[item] + shift, FILLED
            items[size], scores[size], barred[item] = item, score, True
            size += 1
            listed_new += new[item]
            if cap and categories[item] >= 0:
                counts[categories[item]] += 1
        starts[row + 1] = size
        mark(barred, excluded, row, False)
        for listed in range(starts[row], size):
            barred[items[listed]] = False
            if cap:
                counts[max(categories[items[listed]], 0)] = 0
    return starts, items[:size], scores[:size], origins[:size]


@kernel
def _first_open(
    items: Positions,
    start: np.int64,
    end: int,
    eligible: Mask,
    barred: Mask,
    categories: Positions,
    counts: Positions,
    cap: int,
) -> np.int64:
    for entry in range(start, end):
        item = items[entry]
        if (
            eligible[item]
            and not barred[item]
            and not (cap and categories[item] >= 0 and counts[categories[item]] >= cap)
        ):
            return np.int64(entry)
    return np.int64(end)
