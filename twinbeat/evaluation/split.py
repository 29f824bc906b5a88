"""Holding events out, and the questions that they answer."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from twinbeat.core.grouping import group
from twinbeat.core.rows import Doubles, Floats, Mask, Offsets, Positions, Rows, is_among, scramble
from twinbeat.data.dataset import Dataset
from twinbeat.data.eligibility import Availability
from twinbeat.data.popularity import PopularSettings, popularity
from twinbeat.data.query import Query
from twinbeat.data.visits import visit_events
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.rules import Rules

Method = Literal["time", "newest", "random"]

LATE_SHARE = 0.15
USER_SHARE = 0.2
ENOUGH_USERS = 100
MANY_STRANGERS = 1_000
MOST_QUESTIONS = 4_000
MOST_CELLS = 30_000


class Questions(NamedTuple):
    """Queries built from the training part, and what was really taken."""

    query: Query
    truth: Rows
    """Values say how often: 1 for a user's item, and the number of steps for a next item."""


class Cells(NamedTuple):
    users: Positions
    """Rows of the training part's histories."""
    items: Positions
    values: Doubles
    """In model units."""


@dataclass(frozen=True)
class Split:
    data: Dataset
    method: Method
    held_out: Mask
    cutoff: float | None = None
    lists: Rules = field(default_factory=Rules)

    @property
    def repeats(self) -> bool:
        """Whether lists may hold consumed items. The truth follows the same rule."""
        return self.lists.repeats

    def under(self, lists: Rules, inventory: Inventory) -> Split:
        """With other rules and inventory. What they leave unchanged is not worked out again."""
        same = ["train", "refreshed", "similar", *["for_you"] * (lists.repeats == self.repeats)]
        variant = replace(self, lists=lists)
        vars(variant).update({name: getattr(self, name) for name in same}, inventory=inventory)
        return variant

    @cached_property
    def train(self) -> Dataset:
        """All that a model may be fitted on."""
        data = self.data.without(self.held_out)
        return data if self.cutoff is None else data.until(self.cutoff)

    @cached_property
    def refreshed(self) -> Dataset:
        """The training events, with the items listed later: a refresh would have placed those."""
        if self.cutoff is None:
            return self.train
        return self.train.with_catalogue(self.data.catalogue.with_arrivals_after(self.cutoff))

    @cached_property
    def inventory(self) -> Inventory:
        """With no block list, cap or share, because the blend learns on it.

        Ties break at random, because the order of positions tells which items came later.
        """
        data = self.refreshed
        clock = self.cutoff or self.data.events.time[self.held_out].min(initial=np.inf)
        availability = Availability.of(data, self.lists)
        eligible = availability.closing > (clock if np.isfinite(clock) else 0)
        eligible &= ~(availability.created > self.data.events.time[-1:].max(initial=-np.inf))
        by_lot = np.argsort(scramble(np.arange(data.n_items))).astype(np.int32)
        inventory = Inventory.of(eligible, by_lot, popularity(data, PopularSettings()))
        return replace(inventory, repeats=self.repeats)

    @cached_property
    def for_you(self) -> Questions:
        """What known users went on to take, in events of the target types, and did not dislike."""
        query, truth = self.graded_for_you
        return Questions(query, truth.with_values(np.ones(len(truth.values))))

    @cached_property
    def graded_for_you(self) -> Questions:
        """The same, with each item worth the weight of the strongest event on it."""
        return self.graded_among(self.held_out & self.data.events.target)

    def graded_among(self, events: Mask) -> Questions:
        known, later = self.train.histories, self.data.events[events]
        later = later[(later.user >= 0) & (later.value >= self.data.standards.scale.neutral)]
        later = later[known.cells.lengths[later.user] > 0]
        later = later[np.argsort(-later.weight, kind="stable")]
        pairs, strongest = np.unique(self._pairs(later.user, later.item), return_index=True)
        known = known.allowing_repeats() if self.repeats else known
        barred = known.excluded
        allowed = ~is_among(pairs, self._pairs(barred.owners, barred.columns))
        users, truth = self._sample(pairs[allowed], later.weight[strongest[allowed]])
        return Questions(Query(known.take(users)), truth)

    @cached_property
    def similar(self) -> Questions:
        """What was taken next in the same visit: after the cut-off, if there is one.

        Where order means nothing, that is a held-out item for another of its user's, drawn by lot.
        """
        starts, events = visit_events(self.data)
        late = self.held_out if self.cutoff is None else self.data.events.time > self.cutoff
        follows = late[events]
        follows[starts[:-1]] = False
        items, steps = self.data.events.item[events], np.flatnonzero(follows)
        pairs = self._pairs(items[steps - 1], items[steps])
        anchors, truth = self._sample(*np.unique(pairs, return_counts=True))
        return Questions(Query.about(anchors), truth)

    @cached_property
    def values(self) -> Cells:
        """The cells that the training part does not have at all. Clicks have none."""
        cells, known = self.data.keeping(self.held_out).cells, self.train.cells
        pairs = self._pairs(cells.owners, cells.columns)
        new = ~is_among(pairs, self._pairs(known.owners, known.columns))
        entries = np.flatnonzero(new & (self.data.kind != "clicks"))
        entries = entries[np.argsort(scramble(pairs[entries]))[:MOST_CELLS]]
        entries.sort()
        values = cells.values[entries].astype(np.float64)
        return Cells(cells.owners[entries], cells.columns[entries], values)

    def _pairs(self, rows: Positions, items: Positions) -> Offsets:
        return rows.astype(np.int64) * self.data.n_items + items

    def _sample(self, pairs: Offsets, worth: Offsets | Floats) -> tuple[Positions, Rows]:
        owners, items = np.divmod(pairs, self.data.n_items)
        rows, lengths = np.unique(owners, return_counts=True)
        chosen = np.sort(np.argsort(scramble(rows))[:MOST_QUESTIONS])
        return rows[chosen].astype(np.int32), Rows.of_lengths(lengths, items, worth).take(chosen)


def choose_split(data: Dataset, lists: Rules | None = None) -> Split:
    """At one time if enough known users are active after it; else by user; else at random."""
    events, rules = data.events, lists or Rules()
    if not data.timed:
        lots = scramble((events.user.astype(np.int64) << 32) + events.item)
        return Split(data, "random", (lots < USER_SHARE * 2**32) & (events.user >= 0), None, rules)
    times = events.time[np.isfinite(events.time)]
    cutoff = float(times[int((1 - LATE_SHARE) * (len(times) - 1))])
    late = events.time > cutoff
    returning = np.intersect1d(events.user[late], events.user[~late])
    if np.sum(returning >= 0) >= ENOUGH_USERS or not np.any(events.user >= 0):
        return Split(data, "time", late, cutoff, rules)
    starts, order = group(events.user, data.n_users)
    sizes = np.repeat(np.diff(starts), np.diff(starts))
    places = np.arange(len(order)) - np.repeat(starts[:-1], np.diff(starts))
    held_out = np.zeros(len(events), np.bool_)
    held_out[order] = places >= np.maximum(np.rint((1 - USER_SHARE) * sizes), 1)
    if len(np.unique(events.user[late])) >= MANY_STRANGERS:
        # Visitors never return, but the late ones can still show what is taken next in the future.
        return Split(data, "newest", held_out | late, cutoff, rules)
    return Split(data, "newest", held_out, None, rules)
