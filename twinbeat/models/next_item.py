"""What is taken next: counts of the steps within visits.

steps(a, b) = Σ fade / gap, over the times that b came `gap` places after a
              + backward · the same for b before a
link(a, b)  = steps(a, b) / (Σ steps(a, ·) + smoothing)
score(u, b) = Σ link(a, b) / (1 + n / recent_items), over u's items a, n from the newest
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from twinbeat.models.base import Arrivals
from twinbeat.models.linked import LINKS, LinkedModel, Tables, table_of
from twinbeat.neighbours.selection import best_of_rows
from twinbeat.query import Histories
from twinbeat.recency import fading, newer_entries
from twinbeat.rows import Arrays, Floats, Mask, Rows, look_up
from twinbeat.schema import Section
from twinbeat.visits import PAUSE_MINUTES, steps_of, visits_of

if TYPE_CHECKING:
    from twinbeat.dataset import Dataset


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


class NextItem(LinkedModel[NextItemSettings]):
    name = "next-item"
    Settings = NextItemSettings
    needs = frozenset({"visits"})
    may_tie = True

    @classmethod
    def fit(cls, data: Dataset, settings: NextItemSettings, seed: int) -> Arrays:
        visits = visits_of(data, settings.pause_minutes)
        links = _shares(visits, np.ones(data.n_items, np.bool_), settings)
        return links.pack(LINKS) | {"event_counts": data.item_counts}

    def place(self, arrivals: Arrivals) -> Arrays:
        """Count again the rows of the items whose steps have changed since the fit."""
        data, items = arrivals.data, np.arange(arrivals.data.n_items)
        gained = data.item_counts - look_up(self.fitted["event_counts"], items, 0)
        changed = gained != 0
        changed[data.events.item[arrivals.fresh]] = True
        stale = changed | look_up(self.placed.get("recounted", changed), items, False)
        if not stale.any():
            return {}
        if (gained < 0).any():  # The steps to a removed event are no longer in any visit.
            fitted = table_of(self.fitted)
            stale[fitted.owners[gained[fitted.columns] < 0]] = True
        visits = visits_of(data, self.settings.pause_minutes)
        for gap in range(1, self.settings.window + 1):
            source, target, _ = steps_of(visits, gap)
            stale[source[changed[target]]] = stale[target[changed[source]]] = True
        return _shares(visits, stale, self.settings).pack(LINKS) | {"recounted": stale}

    @cached_property
    def tables(self) -> Tables:
        """A recounted row takes the place of the fitted one."""
        fitted = table_of(self.fitted)
        if "recounted" in self.placed:
            stale = look_up(self.placed["recounted"], np.arange(fitted.height), False)
            fitted = fitted.take(np.where(stale, -1, np.arange(fitted.height)))
        return fitted, table_of(self.placed)

    def weights(self, histories: Histories) -> Floats:
        return np.asarray(1 / (1 + newer_entries(histories.cells) / self.settings.recent_items))


def _shares(visits: Rows, wanted: Mask, settings: NextItemSettings) -> Rows:
    """The rows of the wanted items; the others are empty."""
    from scipy.sparse import csr_array

    size = len(wanted)
    faded = visits.with_values(fading(visits.values, settings.decay))
    steps: Any = csr_array((size, size), dtype=np.float32)
    for gap in range(1, settings.window + 1):
        source, target, fade = steps_of(faded, gap)
        near = wanted[source] | wanted[target]
        steps = steps + csr_array((fade[near], (source[near], target[near])), (size, size)) / gap
    steps = steps + settings.backward * steps.T
    counts = Rows.of_lengths(np.diff(steps.indptr), steps.indices, steps.data)
    totals = np.bincount(counts.owners, counts.values, size) + settings.smoothing
    shares = counts.with_values((counts.values / totals[counts.owners]) * wanted[counts.owners])
    return best_of_rows(shares, min(settings.links, size))
