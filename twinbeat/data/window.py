"""The newest part of a long log, which is all that models learn from."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Mask, scramble

MINUTE = 60.0


class Window(NamedTuple):
    """All events after one minute, and a share of the visitors in it.

    So the order of rows plays no part, where many events have one time, or none.
    """

    minute: float | None = None
    """Its start, in seconds since 1970. None stands for the events that have no time."""
    share: float = 1.0

    @staticmethod
    def of(minutes: Doubles, counts: NDArray[Any], size: int) -> "Window":
        """From the number of events in each minute, newest first. Those with no time are last."""
        totals = np.cumsum(counts)
        if not len(totals) or totals[-1] <= size:
            return Window()
        last = int(totals.searchsorted(size))
        minute, room = float(minutes[last]), size - totals[last] + counts[last]
        return Window(None if np.isnan(minute) else minute, float(room / counts[last]))

    @property
    def is_everything(self) -> bool:
        return self == Window()

    def holds(self, times: Doubles, visitors: NDArray[Any]) -> Mask:
        drawn = scramble(visitors) < self.share * 2**32
        if self.minute is None:
            return np.asarray(drawn | ~np.isnan(times))
        return np.asarray((times >= self.minute + MINUTE) | (drawn & (times >= self.minute)))
