"""What a model learns from: events as arrays of positions, and the catalogue by position."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.grouping import group
from twinbeat.core.rows import UNKNOWN, Doubles, Floats, Mask, Offsets, Positions, Rows
from twinbeat.data.cells import cells_of
from twinbeat.data.clock import Clock
from twinbeat.data.events import Events, settle
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.scale import Scale
from twinbeat.data.timelines import Timelines

if TYPE_CHECKING:
    from twinbeat.data.catalogue import Catalogue


_OF_EVENTS = ("settled", "events", "standards", "ages", "remembered_visits", "_by_user")


class Takers(NamedTuple):
    """One entry for each item of each user and each anonymous visit, however often they took it."""

    items: Positions
    ages: Floats
    approval: Doubles
    """From -1 to 1: the weight of its strongest event, times what a rating says of it."""


class Standards(NamedTuple):
    """What a whole log says about each of its events."""

    clock: Clock
    scale: Scale
    ordered: bool
    """Whether the order of most events means something."""

    def extended(self, fresh: Events) -> Standards:
        """For a log that has gained these, which are too few to change what is usual in it."""
        standing = fresh[fresh.weight > 0]
        clock = self.clock.extended(standing.time, standing.visitor)
        return self.widened(fresh)._replace(clock=clock)

    def widened(self, fresh: Events) -> Standards:
        """The same, with a clock that stands still."""
        return self._replace(scale=self.scale.widened(fresh.value[fresh.weight > 0]))


@dataclass(frozen=True)
class Dataset:
    """A snapshot, or a part of one. Users and items may have a position but no event."""

    kind: Kind
    n_users: int
    n_items: int
    log: Events
    """Everything that was stored. Models read `events` instead."""
    catalogue: Catalogue
    borrowed: Standards | None = None
    """For a log that is too small a part of another to have its own."""
    user_positions: Positions | None = None
    """If its users are numbered afresh, so that a few cost little: what each number stands for."""

    def keeping(self, which: NDArray[Any] | slice) -> Dataset:
        """Only these of `events`."""
        return replace(self, log=self.events[which])

    def without(self, events: Mask) -> Dataset:
        """As if these of `events` had never been stored."""
        kept = ~self.settled[0]
        kept[~kept] = ~events
        return replace(self, log=self.log[kept])

    def with_catalogue(self, catalogue: Catalogue) -> Dataset:
        """The two share all that is derived from their events."""
        twin = replace(self, catalogue=catalogue)
        vars(twin).update({name: getattr(self, name) for name in _OF_EVENTS})
        return twin

    def until(self, time: float) -> Dataset:
        """What was known at `time`: no later event, and no later catalogue edit."""
        log = self.log[~(self.log.time > time)]
        return replace(self, log=log, catalogue=self.catalogue.as_of(time))

    @cached_property
    def events(self) -> Events:
        """The events that speak for their item and were not cancelled, with no stray value."""
        events, scale = self._standing, self.standards.scale
        if self.stray_values:
            return replace(events, value=events.value.clip(scale.lowest, scale.highest))
        return events

    @cached_property
    def stray_values(self) -> int:
        values, scale = self._standing.value, self.standards.scale
        return int(np.count_nonzero((values < scale.lowest) | (values > scale.highest)))

    @cached_property
    def bars(self) -> Events:
        """An event for each item that its visitor rejected, or consumed with no weight."""
        return self._weighed[self.settled[1]]

    @cached_property
    def standards(self) -> Standards:
        events = self._standing
        return self.borrowed or Standards(
            Clock.of(events.time, events.visitor),
            Scale.of(events, self.kind),
            ordered=2 * int(np.count_nonzero(events.ordered)) >= len(events),
        )

    @cached_property
    def timed(self) -> bool:
        return bool(np.isfinite(self.events.time[-1:]).any())

    @cached_property
    def last_serial(self) -> int:
        return int(self.log.serial.max(initial=-1))

    @cached_property
    def ages(self) -> Doubles:
        """Days from each event to the newest, on the log's `Clock`; 0 for an untimed event."""
        return self.standards.clock.ages_of(self.events.time)

    @property
    def histories(self) -> Histories:
        """Every user's history, by position."""
        return self._by_user[0]

    @property
    def anonymous_visits(self) -> Histories:
        """A history for each session, which is empty if the session has a user."""
        return self._by_anonymous_visit[0]

    @property
    def cells(self) -> Rows:
        """The user-by-item matrix, in model units. Anonymous visits are not in it."""
        return self.histories.cells

    @property
    def takers(self) -> Takers:
        approval = self.standards.scale.approval
        parts = [
            (histories.cells.columns, histories.ages, weights * approval(histories.cells.values))
            for histories, weights in (self._by_user, self._by_anonymous_visit)
        ]
        return Takers(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def remembered_visits(self) -> dict[tuple[float, bool], Rows]:
        """Where `visits_of` keeps its answers, since several models ask for the same."""
        return {}

    @cached_property
    def item_counts(self) -> Offsets:
        return np.bincount(self.events.item, minlength=self.n_items)

    @cached_property
    def settled(self) -> tuple[Mask, Offsets]:
        """Which of the log are `events`, and which are `bars`."""
        return settle(self._weighed)

    @property
    def _weighed(self) -> Events:
        log = self.log
        if self.kind != "ratings" and (log.value < 0).any():  # As order lines write a return.
            log = replace(log, weight=np.where(log.value < 0, np.float32(-1), log.weight))
        return log

    @cached_property
    def _standing(self) -> Events:
        standing = self.settled[0]
        return self.log if standing.all() else self.log[standing]

    @cached_property
    def _by_user(self) -> tuple[Histories, Doubles | float]:
        users, bars = self.user_positions, self.bars
        users = np.arange(self.n_users, dtype=np.int32) if users is None else users
        histories, weights = self._collapse(lambda events: events.user, users)
        if not len(bars):
            return histories, weights
        starts, order = group(bars.user, self.n_users)
        barred = Rows(starts, bars.item[order], bars.weight[order])
        return replace(histories, barred=barred), weights

    @cached_property
    def _by_anonymous_visit(self) -> tuple[Histories, Doubles | float]:
        count = _anonymous_sessions(self.events).max(initial=-1) + 1
        return self._collapse(_anonymous_sessions, np.full(count, UNKNOWN, np.int32))

    def _collapse(
        self, rows_of: Callable[[Events], Positions], users: Positions
    ) -> tuple[Histories, Doubles | float]:
        """One entry for each item of each row, and the weight of each entry's strongest event."""
        events = self.events
        shape = len(users), self.n_items
        starts, newest, values, consumed, weights = cells_of(
            events, rows_of(events), shape, self.kind
        )
        histories = Histories(
            users=users,
            cells=Rows(starts, events.item[newest], values),
            ages=self.ages[newest].astype(np.float32),
            consumed=consumed,
            neutral=self.standards.scale.neutral,
            ordered=self.standards.ordered,
            read_events=partial(Timelines.of, self.log, rows_of, len(users)),
        )
        return histories, weights


def _anonymous_sessions(events: Events) -> Positions:
    return np.where(events.user < 0, events.session, np.int32(UNKNOWN))
