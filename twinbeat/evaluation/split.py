"""Holding events out, and the questions that they answer."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from twinbeat.dataset import Dataset
from twinbeat.eligibility import closing_times
from twinbeat.grouping import group
from twinbeat.models.popular import PopularSettings, popularity
from twinbeat.query import Anchors, Query
from twinbeat.ranking.rules import Rules
from twinbeat.ranking.shelf import Shelf
from twinbeat.rows import Doubles, Mask, Offsets, Positions, Rows, is_among
from twinbeat.visits import visit_events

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

    def under(self, lists: Rules, shelf: Shelf) -> Split:
        """With other rules and this shelf. What they leave unchanged is not worked out again."""
        same = ["train", "refreshed", "similar", *["for_you"] * (lists.repeats == self.repeats)]
        variant = replace(self, lists=lists)
        vars(variant).update({name: getattr(self, name) for name in same}, shelf=shelf)
        return variant

    @cached_property
    def train(self) -> Dataset:
        """All that a model may be fitted on."""
        data = self.data if self.cutoff is None else self.data.until(self.cutoff)
        return replace(data, events=self.data.events[~self.held_out])

    @cached_property
    def refreshed(self) -> Dataset:
        """The training events, with the items listed later: a refresh would have placed those."""
        if self.cutoff is None:
            return self.train
        return replace(self.train, catalogue=self.data.catalogue.with_arrivals_after(self.cutoff))

    @cached_property
    def shelf(self) -> Shelf:
        """With no block list, cap or share, because the blend learns on it.

        Ties break at random, because the order of positions tells which items came later.
        """
        data = self.refreshed
        clock = self.cutoff or self.data.events.time[self.held_out].min(initial=np.inf)
        closing = closing_times(data, self.lists.max_age_days)
        eligible = closing > (clock if np.isfinite(clock) else 0)
        by_lot = np.argsort(_scramble(np.arange(data.n_items))).astype(np.int32)
        shelf = Shelf.of(eligible, by_lot, popularity(data, PopularSettings()))
        return replace(shelf, repeats=self.repeats)

    @cached_property
    def for_you(self) -> Questions:
        """What known users went on to take."""
        known, later = self.train.histories, self.data.events[self.held_out]
        later = later[later.user >= 0]
        later = later[known.cells.lengths[later.user] > 0]
        pairs = np.unique(self._pairs(later.user, later.item))
        if self.repeats:
            known = replace(known, consumed=np.zeros_like(known.consumed))
        else:
            barred = known.excluded
            pairs = pairs[~is_among(pairs, self._pairs(barred.owners, barred.columns))]
        users, truth = self._sample(pairs)
        return Questions(known.take(users), truth)

    @cached_property
    def similar(self) -> Questions:
        """What was taken next in the same visit: after the cut-off, if there is one."""
        starts, events = visit_events(self.data)
        late = self.held_out if self.cutoff is None else self.data.events.time > self.cutoff
        follows = late[events]
        follows[starts[:-1]] = False
        items, steps = self.data.events.item[events], np.flatnonzero(follows)
        anchors, truth = self._sample(self._pairs(items[steps - 1], items[steps]))
        return Questions(Anchors(anchors), truth)

    @cached_property
    def values(self) -> Cells:
        """The cells that the training part does not have at all. Clicks have none."""
        cells, known = self.data.keeping(self.held_out).cells, self.train.cells
        pairs = self._pairs(cells.owners, cells.columns)
        new = ~is_among(pairs, self._pairs(known.owners, known.columns))
        entries = np.flatnonzero(new & (self.data.kind != "clicks"))
        entries = entries[np.argsort(_scramble(pairs[entries]))[:MOST_CELLS]]
        entries.sort()
        values = cells.values[entries].astype(np.float64)
        return Cells(cells.owners[entries], cells.columns[entries], values)

    def _pairs(self, rows: Positions, items: Positions) -> Offsets:
        return rows.astype(np.int64) * self.data.n_items + items

    def _sample(self, pairs: Offsets) -> tuple[Positions, Rows]:
        pairs, counts = np.unique(pairs, return_counts=True)
        owners, items = np.divmod(pairs, self.data.n_items)
        rows, lengths = np.unique(owners, return_counts=True)
        chosen = np.sort(np.argsort(_scramble(rows))[:MOST_QUESTIONS])
        return rows[chosen].astype(np.int32), Rows.of_lengths(lengths, items, counts).take(chosen)


def choose_split(data: Dataset, lists: Rules | None = None) -> Split:
    """At one time if enough known users are active after it; else by user; else at random."""
    events, rules = data.events, lists or Rules()
    if data.newest_time is None:
        lots = _scramble((events.user.astype(np.int64) << 32) + events.item)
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


def _scramble(numbers: Offsets | Positions) -> Offsets:
    """A fixed 32-bit lot for each number, so that a sample stays the same as the data grows."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return np.asarray(mixed >> np.uint64(32), np.int64)
