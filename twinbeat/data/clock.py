"""The log's own clock, which stray times cannot move.

Ages count back from the newest event. If a few events lie far from the rest, as one dated today in
an old log or one dated 1970 does, the gap is shortened to what their share of the log can justify.
Ordinary logs have no such gap, and the more events lie beyond one, the more of it counts.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Offsets, Positions

SECONDS_A_DAY = 86_400.0
EVENT_LEEWAY, VISITOR_LEEWAY = 20, 4
"""A gap may be this many times the share of the log's span that those beyond it stand for."""
BLOCKS = 20
REACH_DAYS = 36_500


class Clock(NamedTuple):
    """Some times, ascending, and their ages in days. Ages between them are interpolated."""

    times: Doubles
    ages: Doubles
    event_leeway: float = 0.0
    visitor_leeway: float = 0.0
    """The seconds that a gap may last for each event, and for each visitor, beyond it."""

    @staticmethod
    def of(times: Doubles, visitors: Positions) -> Clock:
        """`times` ascend, after any that are NaN."""
        untimed = np.count_nonzero(np.isnan(times))
        times, visitors = times[untimed:], visitors[untimed:]
        if not len(times):
            return Clock(np.zeros(1), np.zeros(1))
        span, crowd = _span(times), np.count_nonzero(np.bincount(visitors))
        leeways = span * EVENT_LEEWAY / len(times), span * VISITOR_LEEWAY / crowd
        closed, late = _close_last_gaps(times, visitors, *leeways)
        mirrored, early = _close_last_gaps(-closed[::-1], visitors[::-1], *leeways)
        last = len(times) - 1
        bends = np.unique(np.concatenate([[0, last], late, last - early]))
        return Clock(times[bends], (mirrored[last - bends] - mirrored[0]) / SECONDS_A_DAY, *leeways)

    def extended(self, times: Doubles, visitors: Positions) -> Clock:
        """Moved on by these further events, which ascend. Settled spans stay."""
        kept = self._settled_before(times)
        later = times > self.times[kept - 1]
        if not later.any():
            return self
        moments = np.append(self.times[kept - 1], times[later])
        visitors = np.append(0, 1 + np.unique(visitors[later], return_inverse=True)[1])
        closed, late = _close_last_gaps(moments, visitors, self.event_leeway, self.visitor_leeway)
        bends = np.union1d(late[late > 0], len(moments) - 1)
        ages = (closed[-1] - closed) / SECONDS_A_DAY
        if (days := ages[0] - self.ages[kept - 1]) < 0:
            return self
        return self._replace(
            times=np.append(self.times[:kept], moments[bends]),
            ages=np.append(self.ages[:kept] + days, ages[bends]),
        )

    def _settled_before(self, times: Doubles) -> int:
        """How many bends stay. A gap before the last strays opens if most events are in it."""
        times = times[~np.isnan(times)]
        end = int(self.times.searchsorted(np.median(times))) if len(times) else 0
        if not 0 < end < len(self.times) or self.ages[end] > min(1, self.ages[0] / 2):
            return len(self.times)
        counted = (self.ages[end - 1] - self.ages[end]) * SECONDS_A_DAY
        return end if 2 * counted < self.times[end] - self.times[end - 1] else len(self.times)

    def reaching_back(self) -> Clock:
        """For the events before those that it was made from."""
        return self._replace(
            times=np.append(self.times[0] - REACH_DAYS * SECONDS_A_DAY, self.times),
            ages=np.append(self.ages[0] + REACH_DAYS, self.ages),
        )

    def ages_of(self, times: Doubles) -> Doubles:
        """0 for NaN, and for a time after the newest event."""
        ages: Doubles = np.interp(times, self.times, self.ages)
        return np.fmax(ages, 0, out=ages)

    def end_from(self, time: float) -> float:
        """When the log would end, with the gaps after `time` shortened."""
        return time + float(np.interp(time, self.times, self.ages)) * SECONDS_A_DAY


def _span(times: Doubles) -> float:
    """How long the log lasts at its median pace, which no one gap can change."""
    distinct = times[np.append(True, times[1:] > times[:-1])]
    blocks = min(BLOCKS, len(distinct) - 1)
    edges = distinct[np.linspace(0, len(distinct) - 1, blocks + 1).round().astype(int)]
    return blocks * float(np.median(np.diff(edges))) if blocks else 0.0


def _close_last_gaps(
    times: Doubles, visitors: Positions, event_leeway: float, visitor_leeway: float
) -> tuple[Doubles, Offsets]:
    """Shorten the gaps between visitors' last events. Also returns the events that bound them."""
    last = np.full(visitors.max() + 1, -1)
    last[visitors] = np.arange(len(times))
    last = np.sort(last[last >= 0])
    events_beyond, visitors_beyond = len(times) - 1 - last[:-1], np.arange(len(last) - 1, 0, -1)
    allowed = np.minimum(event_leeway * events_beyond, visitor_leeway * visitors_beyond)
    excess = np.maximum(np.diff(times[last]) - allowed, 0)
    gaps = np.flatnonzero(excess)
    if not len(gaps):
        return times, gaps
    bounds = np.union1d(gaps, gaps + 1)
    removed = np.append(0, np.cumsum(excess))[bounds]
    return times - np.interp(times, times[last[bounds]], removed), last[bounds]
