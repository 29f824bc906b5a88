"""What is taken next: counts of the steps within visits.

steps(a, b) = Σ fade / gap, over the times that b came `gap` places after a
              + backward · the same for b before a
link(a, b)  = steps(a, b) / (Σ steps(a, ·) + smoothing)
score(u, b) = Σ link(a, b) / (1 + n / recent_items), over u's items a, n from the newest
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.grouping import group
from twinbeat.core.kernels import even_spans, in_threads, kernel, spans
from twinbeat.core.prefetch import AHEAD, prefetch_entry
from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Rows, grown, look_up
from twinbeat.core.schema import Section
from twinbeat.core.scratch import TOTALS
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.recency import fading, newer_entries
from twinbeat.data.visits import PAUSE_MINUTES, sharing_visits, visits_of
from twinbeat.models.linked import (
    FittedLinks,
    LinkedModel,
    PlacedLinks,
    Tables,
    links_to_keep,
    propose_linked,
)
from twinbeat.models.preparation import type_weights

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

ENTRIES_A_SHARD = 1 << 15
ITEMS_A_SHARD = 1 << 14
ROUNDING = 1e-6


class NextItemSettings(Section):
    window: int = Field(5, ge=1, le=50, description="How many places apart a step may reach.")
    backward: float = Field(0.3, ge=0, le=1, description="The weight of a step read in reverse.")
    decay: float = Field(0.5, ge=0, description="Halvings of a weight over the log's mean age.")
    smoothing: float = Field(50.0, ge=0, description="The steps that halve an item's shares.")
    links: int | None = Field(None, ge=1, description="Next items kept for each item: 150 or 200.")
    recent_items: float = Field(2.0, gt=0, description="The scale of a history's fading, in items.")
    pause_minutes: float = Field(
        PAUSE_MINUTES, gt=0, description="Without sessions, a longer pause ends a visit."
    )


@dataclass(frozen=True)
class FittedSteps(FittedLinks):
    totals: Floats | None = None
    """Σ steps(a, ·) of each item."""
    newest_fade: float = 1.0


@dataclass(frozen=True)
class RecountedLinks(PlacedLinks):
    recounted: Mask = field(default_factory=lambda: np.zeros(0, np.bool_))
    """The items whose rows these are."""
    event_counts: Offsets | None = None
    totals: Floats | None = None


class NextItem(LinkedModel):
    name = "next-item"
    needs = frozenset({"order"})
    may_tie = True

    settings: NextItemSettings
    fitted: FittedSteps
    placed: RecountedLinks

    @classmethod
    def fit(cls, data: Dataset, settings: NextItemSettings, seed: int) -> FittedSteps:
        visits = visits_of(data, settings.pause_minutes, only_ordered=True)
        faded = visits.with_values(fading(visits.values, settings.decay))
        links, totals = _shares(faded, np.ones(data.n_items, np.bool_), settings)
        newest_fade = float(faded.values.max(initial=1))
        return FittedSteps(links, data.item_counts, totals, newest_fade).compacted()

    def place(self, arrivals: Arrivals) -> RecountedLinks:
        """Count again the rows of the items whose steps have changed since the fit."""
        data, items = arrivals.data, np.arange(arrivals.data.n_items)
        last = self.placed or RecountedLinks()
        stale = look_up(last.recounted, items, False)
        stale[data.events.item[sharing_visits(data, arrivals.fresh)]] = True
        before = self.fitted.event_counts if last.event_counts is None else last.event_counts
        arrived = np.bincount(data.events.item[arrivals.fresh], minlength=data.n_items)
        lost = data.item_counts != look_up(before, items, 0) + arrived
        if (
            lost.any() and not arrivals.only_aged
        ):  # The steps to a removed event are no longer in any visit.
            stale |= lost
            for span in spans(len(items), ITEMS_A_SHARD):
                fitted = self.fitted.tables.take(items[span])
                stale[span][fitted.owners[lost[fitted.columns]]] = True
        if not stale.any():
            return RecountedLinks()
        visits = visits_of(data, self.settings.pause_minutes, only_ordered=True)
        faded = visits.with_values(fading(visits.values, self.settings.decay))
        links, totals = _shares(faded, stale, self.settings)
        if self.fitted.totals is not None:
            totals = np.where(stale, totals, look_up(self.fitted.totals, items, 0))
        return RecountedLinks(links, stale, data.item_counts, totals)

    def update(self, increment: Increment) -> RecountedLinks:
        """Add the new steps to their items' rows."""
        size, last, settings = increment.data.n_items, self.placed, self.settings
        counts = self.fitted.event_counts if last.event_counts is None else last.event_counts
        counts = grown(counts, size, 0) + increment.data.item_counts - increment.before.item_counts
        gained = self._gained_steps(increment)
        items = np.flatnonzero(gained.lengths).astype(np.int32)
        if not len(items):
            return replace(last, event_counts=counts)
        earlier = self.fitted.totals if last.totals is None else last.totals
        assert earlier is not None
        totals, links = grown(earlier, size, 0), self.links_of(items)
        steps = links.with_values(links.values * (totals[items] + settings.smoothing)[links.owners])
        gained = gained.take(items)
        totals[items] += np.bincount(gained.owners, gained.values)
        rows = _summed(steps.beside(gained), totals[items], size, settings)
        recounted = grown(last.recounted, size, False)
        recounted[items] = True
        links = last.links.padded(size).replacing(items, rows)
        return RecountedLinks(links, recounted, counts, totals)

    @property
    def can_update(self) -> bool:
        return self.fitted.totals is not None

    @cached_property
    def tables(self) -> Tables:
        return self.fitted.tables._replace(placed=self.placed.links, replaced=self.placed.recounted)

    def weights(self, histories: Histories) -> Floats:
        places = histories.ordered * newer_entries(histories.cells) / self.settings.recent_items
        return np.asarray(type_weights(histories.cells, self.kind) / (1 + places))

    def _gained_steps(self, increment: Increment) -> Rows:
        """A row for each item, of the steps that only the fresh events make."""
        size, settings, pairs, weights = increment.data.n_items, self.settings, [], []
        for data, sign in ((increment.data, 1), (increment.before, -1)):
            visits = visits_of(data, settings.pause_minutes, only_ordered=True)
            faded = visits.with_values(np.full(len(visits.values), self.fitted.newest_fade))
            starts, entries = group(visits.columns, size)
            reach = settings.window, settings.backward
            steps = _steps(faded, _openings(visits), starts, entries, *reach)[0]
            pairs.append(steps.pairs)
            weights.append(sign * steps.values)
        distinct, places = np.unique(np.concatenate(pairs), return_inverse=True)
        sums = np.bincount(places, np.concatenate(weights), len(distinct))
        sources, targets = np.divmod(distinct[sums > ROUNDING], 1 << 32)
        return Rows.of_lengths(np.bincount(sources, minlength=size), targets, sums[sums > ROUNDING])


def _shares(faded: Rows, wanted: Mask, settings: NextItemSettings) -> tuple[Rows, Floats]:
    """The rows of the wanted items, and their totals; the others are empty."""
    opens = _openings(faded)
    starts, entries = group(np.where(wanted[faded.columns], faded.columns, -1), len(wanted))

    def rows_of(items: slice) -> tuple[Rows, Doubles]:
        own = starts[items.start : items.stop + 1]
        steps, totals = _steps(faded, opens, own, entries, settings.window, settings.backward)
        return _summed(steps, totals, len(wanted), settings), totals

    rows, totals = zip(*in_threads(rows_of, even_spans(starts, ENTRIES_A_SHARD)), strict=True)
    return Rows.stack(list(rows)), np.concatenate(totals, dtype=np.float32)


def _summed(steps: Rows, totals: Doubles | Floats, width: int, settings: NextItemSettings) -> Rows:
    """Each row's steps, added up into its strongest links."""
    each = Query.about(np.arange(steps.height, dtype=np.int32)).cells
    weights = each.with_values(1 / np.maximum(totals + settings.smoothing, 1e-9))
    count = links_to_keep(settings.links, width)
    return propose_linked(Tables(steps), weights, count, TOTALS.zeros(width))


def _openings(visits: Rows) -> Mask:
    opens = np.zeros(len(visits.columns) + 1, np.bool_)
    opens[visits.starts] = True
    return opens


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
