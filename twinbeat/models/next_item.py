"""What is taken next: counts of the steps within visits.

steps(a, b) = Σ fade / gap, over the times that b came `gap` places after a
              + backward · the same for b before a
link(a, b)  = steps(a, b) / (Σ steps(a, ·) + smoothing)
score(u, b) = Σ link(a, b) / (1 + n / recent_items), over u's items a, n from the newest
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import group
from twinbeat.core.kernels import even_spans, in_threads, kernel
from twinbeat.core.prefetch import AHEAD, prefetch_entry
from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Rows, look_up
from twinbeat.core.schema import Section
from twinbeat.core.scratch import TOTALS
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.recency import fading, newer_entries
from twinbeat.data.visits import PAUSE_MINUTES, sharing_visits, visits_of
from twinbeat.models.base import Arrivals
from twinbeat.models.linked import (
    NO_LINKS,
    FittedLinks,
    LinkedModel,
    PlacedLinks,
    Tables,
    propose_linked,
)
from twinbeat.models.preparation import type_weights

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

ENTRIES_A_SHARD = 1 << 15


class NextItemSettings(Section):
    window: int = Field(5, ge=1, le=50, description="How many places apart a step may reach.")
    backward: float = Field(0.3, ge=0, le=1, description="The weight of a step read in reverse.")
    decay: float = Field(0.5, ge=0, description="Halvings of a weight over the log's mean age.")
    smoothing: float = Field(50.0, ge=0, description="The steps that halve an item's shares.")
    links: int = Field(200, ge=1, description="How many next items each item keeps.")
    recent_items: float = Field(2.0, gt=0, description="The scale of a history's fading, in items.")
    pause_minutes: float = Field(
        PAUSE_MINUTES, gt=0, description="Without sessions, a longer pause ends a visit."
    )


@dataclass(frozen=True)
class RecountedLinks(PlacedLinks):
    recounted: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))
    """The items whose rows these are."""
    event_counts: Offsets | None = None


class NextItem(LinkedModel):
    name = "next-item"
    needs = frozenset({"order"})
    may_tie = True

    settings: NextItemSettings
    placed: RecountedLinks

    @classmethod
    def fit(cls, data: Dataset, settings: NextItemSettings, seed: int) -> FittedLinks:
        visits = visits_of(data, settings.pause_minutes, only_ordered=True)
        links = _shares(visits, np.ones(data.n_items, np.bool_), settings)
        return FittedLinks(links, data.item_counts)

    def place(self, arrivals: Arrivals) -> RecountedLinks:
        """Count again the rows of the items whose steps have changed since the fit."""
        data, items = arrivals.data, np.arange(arrivals.data.n_items)
        last = self.placed or RecountedLinks()
        stale = look_up(last.recounted, items, False)
        stale[data.events.item[sharing_visits(data, arrivals.fresh)]] = True
        before = self.fitted.event_counts if last.event_counts is None else last.event_counts
        arrived = np.bincount(data.events.item[arrivals.fresh], minlength=data.n_items)
        lost = data.item_counts != look_up(before, items, 0) + arrived
        if lost.any():  # The steps to a removed event are no longer in any visit.
            fitted = self.fitted.links
            stale[fitted.owners[lost[fitted.columns]]] = stale[lost] = True
        if not stale.any():
            return RecountedLinks()
        visits = visits_of(data, self.settings.pause_minutes, only_ordered=True)
        links = _shares(visits, stale, self.settings)
        return RecountedLinks(links, stale, data.item_counts)

    @cached_property
    def tables(self) -> Tables:
        """A recounted row takes the place of the fitted one."""
        fitted = self.fitted.links
        if len(self.placed.recounted):
            stale = look_up(self.placed.recounted, np.arange(fitted.height), False)
            fitted = fitted.take(np.where(stale, -1, np.arange(fitted.height)))
        return fitted, self.placed.links

    def weights(self, histories: Histories) -> Floats:
        places = histories.ordered * newer_entries(histories.cells) / self.settings.recent_items
        return np.asarray(type_weights(histories.cells, self.kind) / (1 + places))


def _shares(visits: Rows, wanted: Mask, settings: NextItemSettings) -> Rows:
    """The rows of the wanted items; the others are empty."""
    faded = visits.with_values(fading(visits.values, settings.decay))
    opens = np.zeros(len(visits.columns) + 1, np.bool_)
    opens[visits.starts] = True
    starts, entries = group(np.where(wanted[visits.columns], visits.columns, -1), len(wanted))

    def rows_of(items: slice) -> Rows:
        own = starts[items.start : items.stop + 1]
        steps, totals = _steps(faded, opens, own, entries, settings.window, settings.backward)
        each = Query.about(np.arange(steps.height, dtype=np.int32)).cells
        weights = each.with_values(1 / np.maximum(totals + settings.smoothing, 1e-9))
        return propose_linked((steps, NO_LINKS), weights, settings.links, TOTALS.zeros(len(wanted)))

    return Rows.stack(in_threads(rows_of, even_spans(starts, ENTRIES_A_SHARD)))


@kernel
def _steps(
    visits: Rows, opens: Mask, starts: Offsets, entries: Offsets, window: int, backward: float
) -> tuple[Rows, Doubles]:
    """Every step to or from the `entries` of each item, not yet added up; and each item's total."""
    room, size = 2 * window * (starts[-1] - starts[0]), 0
    ends, totals = np.zeros(len(starts), np.int64), np.zeros(len(starts) - 1)
    others, weights = np.empty(room, np.int32), np.empty(room, np.float32)
    for row in range(len(totals)):
        for index in range(starts[row], starts[row + 1]):
            entry, coming = entries[index], entries[min(index + AHEAD, len(entries) - 1)]
            prefetch_entry(opens, coming)
            for edge in (coming - window, coming + window):
                prefetch_entry(visits.columns, edge)
                prefetch_entry(visits.values, edge)
            for direction in (1, -1):
                for gap in range(1, window + 1):
                    other = entry + direction * gap
                    if opens[other + (direction < 0)]:
                        break
                    weight = visits.values[max(entry, other)] / gap
                    others[size] = visits.columns[other]
                    weights[size] = weight if direction > 0 else backward * weight
                    if others[size] != visits.columns[entry]:
                        totals[row] += weights[size]
                        size += 1
        ends[row + 1] = size
    return Rows(ends, others[:size], weights[:size]), totals
