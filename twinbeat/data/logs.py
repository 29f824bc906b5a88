"""Some visitors' events, visitor by visitor, as partitions and releases keep them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.layers import newest_rows
from twinbeat.core.rows import UNKNOWN, Arrays, Offsets, Positions, Rows, locate, starts_of
from twinbeat.data.cells import cells_of
from twinbeat.data.dataset import Dataset, Standards
from twinbeat.data.eligibility import Sightings
from twinbeat.data.events import Events, sequence
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.timelines import Timelines
from twinbeat.data.window import Window

if TYPE_CHECKING:
    from twinbeat.data.catalogue import Catalogue

FACTS = ("item", "time", "type", "value", "weight", "consumed", "target", "ordered")
MARKS = {"event_id": np.uint32, "session_id": np.uint32, "type_text": np.uint32, "posted": np.bool_}
"""What tells whether a post repeats an event. Text is a hash, and 0 if there is none."""
BAR, SILENT, STANDING, CELL = range(-1, 3)
"""An event's `role`: it bars its item, says nothing, speaks for it, or is the last that does."""
CHUNK = 1 << 20


@dataclass(frozen=True)
class Logs:
    visitors: Offsets
    """Rising. A user's position or, for an anonymous visit, a negative hash of its session."""
    starts: Offsets
    columns: Arrays
    """`FACTS`, `MARKS`, `in_session`, and once `summed` the `role`, `level` and `spent` of each
    event. One that is the same for every event has a single entry."""

    @staticmethod
    def of(visitors: NDArray[Any], events: Events, marks: Arrays | None = None) -> Logs:
        """`visitors` says whose each event is."""
        columns = {name: getattr(events, name) for name in FACTS}
        columns |= marks or {name: np.zeros(1, dtype) for name, dtype in MARKS.items()}
        columns["in_session"] = events.session >= 0
        return _grouped(visitors, columns, np.argsort(visitors, kind="stable"))

    @staticmethod
    def newest_of(layers: Sequence[Logs]) -> Logs:
        """Every visitor, as the last layer that has them."""
        if len(layers) == 1:
            return layers[0]
        visitors = np.concatenate([layer.visitors for layer in layers])
        starts = starts_of(np.concatenate([np.diff(layer.starts) for layer in layers]))
        return Logs(visitors, starts, _end_to_end(layers)).take(newest_rows(visitors))

    def __len__(self) -> int:
        return int(self.starts[-1])

    def merged(self, newer: Logs) -> Logs:
        return Logs.newest_of([self, newer])

    def column(self, name: str) -> NDArray[Any]:
        """With an entry for each event."""
        column = self.columns[name]
        return column if len(column) == self.starts[-1] else np.broadcast_to(column, len(self))

    @property
    def owners(self) -> Positions:
        """The row of each event."""
        return np.repeat(np.arange(len(self.visitors), dtype=np.int32), np.diff(self.starts))

    def take(self, rows: NDArray[Any]) -> Logs:
        lengths, entries = locate(self.starts, rows)
        return Logs(self.visitors[rows], starts_of(lengths), _entries(self.columns, entries))

    def of_one(self, visitor: int) -> Logs | None:
        """As `take`, without copying."""
        row = bisect_left(self.visitors.data, visitor)
        if row == len(self.visitors) or self.visitors[row] != visitor:
            return None
        starts = self.starts[row : row + 2]
        columns = _entries(self.columns, slice(*starts.tolist()))
        return Logs(self.visitors[row : row + 1], starts - starts[0], columns)

    def followed_by(self, fresh: Logs) -> Logs:
        """With `fresh` as stored after these, and marked so. Nothing is `summed`."""
        earlier = replace(self, columns={name: self.columns[name] for name in fresh.columns})
        columns = _end_to_end([earlier, fresh])
        columns["fresh"] = np.arange(len(self) + len(fresh)) >= len(self)
        visitors = np.append(self.visitors[self.owners], fresh.visitors[fresh.owners])
        keys = (
            np.broadcast_to(columns[name], len(visitors)) for name in ("item", "time", "ordered")
        )
        order = sequence(visitors, *keys)
        return _grouped(visitors, columns, order[np.argsort(visitors[order], kind="stable")])

    def summed(self, kind: Kind, standards: Standards) -> Logs:
        """With what each event is to its visitor's history."""
        log = self._events(self.owners)
        if (n_items := int(log.item.max(initial=0)) + 1) > 4 * len(log):  # Or each would cost.
            log = replace(log, item=np.unique(log.item, return_inverse=True)[1].astype(np.int32))
            n_items = len(log)
        data = Dataset(kind, len(self.visitors), n_items, log, None, standards)  # type: ignore[arg-type]
        (standing, bars), events = data.settled, data.events
        cells = cells_of(events, events.user, (data.n_users, n_items), kind)
        newest = cells.newest if standing.all() else np.flatnonzero(standing)[cells.newest]
        role, level = standing.astype(np.int8), np.ones(len(log), np.float32)
        spent = np.ones(len(log), np.bool_)
        role[newest], level[newest], spent[newest] = CELL, cells.values, cells.consumed
        role[bars], level[bars] = BAR, data.bars.weight
        sums = {"role": role, "level": _compact(level), "spent": _compact(spent)}
        return replace(self, columns=self.columns | sums)

    def histories(self, standards: Standards) -> Histories:
        """A row for each visitor."""
        role = self.column("role")
        cells, bars = np.flatnonzero(role == CELL), np.flatnonzero(role == BAR)

        def at(name: str, entries: Offsets) -> NDArray[Any]:
            return self.columns[name].take(entries, mode="clip")

        def rows(entries: Offsets) -> Rows:
            return Rows(
                entries.searchsorted(self.starts), at("item", entries), at("level", entries)
            )

        return Histories(
            users=np.maximum(self.visitors, UNKNOWN).astype(np.int32),
            cells=rows(cells),
            ages=standards.clock.ages_of(at("time", cells)).astype(np.float32),
            consumed=at("spent", cells),
            barred=rows(bars) if len(bars) else None,
            neutral=standards.scale.neutral,
            ordered=standards.ordered,
            read_events=self._timelines,
        )

    def dataset(
        self, kind: Kind, n_items: int, catalogue: Catalogue, standards: Standards, window: Window
    ) -> Dataset:
        """Users are numbered afresh, and the serial is 1 for a `fresh` event and else 0."""
        owners, anonymous = self.owners, int(self.visitors.searchsorted(0))
        log = self._events(np.maximum(owners - anonymous, UNKNOWN))
        own = self.column("in_session")
        named = (owners[own].astype(np.int64) << 32) + self.column("session_id")[own]
        log.session[own] = np.unique(named, return_inverse=True)[1]
        log.serial[:] = self.columns.get("fresh", 0)
        order = sequence(self.visitors[owners], log.item, log.time, log.ordered)
        log = log[order[window.holds(log.time, self.visitors[owners])[order]]]
        users = self.visitors[anonymous:].astype(np.int32)
        return Dataset(kind, len(users), n_items, log, catalogue, standards, users)

    def sightings(self, least_role: int = BAR) -> Iterator[Sightings]:
        """In pieces, as a release's logs may be larger than memory."""
        for first in range(0, len(self), CHUNK):
            item, time, role = (
                self.column(n)[first : first + CHUNK] for n in ("item", "time", "role")
            )
            yield Sightings(item[role >= least_role], time[role >= least_role])

    def _events(self, users: Positions) -> Events:
        facts = {name: np.array(self.column(name)) for name in FACTS}
        return Events.of(users, facts.pop("item"), **facts)

    def _timelines(self) -> Timelines:
        items, weights, *columns = (
            np.array(self.column(name)) for name in ("item", "weight", "time", "type", "value")
        )
        return Timelines(Rows(self.starts, items, weights), *columns)


def _grouped(visitors: NDArray[Any], columns: Arrays, order: Offsets) -> Logs:
    visitors = visitors[order].astype(np.int64)
    firsts = np.flatnonzero(np.diff(visitors, prepend=visitors[:1] + 1))
    compact = {name: _compact(column) for name, column in columns.items()}
    return Logs(visitors[firsts], np.append(firsts, len(order)), _entries(compact, order))


def _entries(columns: Arrays, entries: Offsets | slice) -> Arrays:
    return {name: own if len(own) == 1 else own[entries] for name, own in columns.items()}


def _end_to_end(parts: Sequence[Logs]) -> Arrays:
    parts = [part for part in parts if len(part)] or parts[:1]
    return {
        name: parts[0].columns[name]
        if is_constant([part.columns[name] for part in parts])
        else np.concatenate([part.column(name) for part in parts])
        for name in parts[0].columns
    }


def is_constant(columns: Sequence[NDArray[Any]]) -> bool:
    """Whether this column of several logs has one entry for them all."""
    return all(len(own) == 1 and own.tobytes() == columns[0].tobytes() for own in columns)


def _compact(column: NDArray[Any]) -> NDArray[Any]:
    bits = column.view(f"u{column.itemsize}")  # NaN then equals itself.
    return column[:1].copy() if (bits == bits[:1]).all() else column
