"""What the workers of one server tell each other, in shared memory.

Each worker writes only its own slot, so nothing is locked, and a killed one blocks nobody.
"""

import ctypes
import mmap
import os
from enum import IntEnum

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)
"""Upper bounds of a request's seconds. One more bucket takes the rest."""
MOST_HISTOGRAMS = 256


class Stage(IntEnum):
    STARTING = 0
    SERVING = 1
    RESTARTING = 2


class Histogram(ctypes.Structure):
    """The durations of the requests with one route and status. Unused while `status` is 0."""

    _fields_ = (
        ("route", ctypes.c_char * 64),
        ("status", ctypes.c_int64),
        ("seconds", ctypes.c_double),
        ("counts", ctypes.c_int64 * (len(BUCKETS) + 1)),
    )


class Slot(ctypes.Structure):
    """A worker that replaces another goes on with its slot."""

    _fields_ = (
        ("stage", ctypes.c_int64),
        ("pid", ctypes.c_int64),
        ("connections", ctypes.c_int64),
        ("changes", ctypes.c_int64),  # The writes that it stored, and its switches of release.
        ("tried", ctypes.c_uint32),  # A checksum of the release that it last tried to open.
        ("histograms", Histogram * MOST_HISTOGRAMS),
    )


def new_roster(workers: int) -> int:
    """The descriptor of a file in memory, which the caller closes."""
    descriptor = os.memfd_create("twinbeat-roster")
    os.ftruncate(descriptor, workers * ctypes.sizeof(Slot))
    return descriptor


def slots_in(descriptor: int) -> list[Slot]:
    memory = mmap.mmap(descriptor, 0)
    return list((Slot * (len(memory) // ctypes.sizeof(Slot))).from_buffer(memory))


class Roster:
    """As one worker sees it."""

    def __init__(self, slots: list[Slot], number: int) -> None:
        self.slots, self.own = slots, slots[number]
        self._others = slots[:number] + slots[number + 1 :]
        self.own.pid, self.own.connections = os.getpid(), 0

    @staticmethod
    def alone() -> "Roster":
        return Roster([Slot()], 0)

    def others_serving(self) -> list[Slot]:
        return [slot for slot in self._others if slot.stage == Stage.SERVING]

    def changes_elsewhere(self) -> int:
        return sum([slot.changes for slot in self._others])
