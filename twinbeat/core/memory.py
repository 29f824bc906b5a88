"""Giving freed memory back, which glibc otherwise keeps for as long as the process lives."""

import ctypes

from twinbeat.core.threads import thread_count

_M_ARENA_MAX = -8
THREADS_A_HEAP = 4


def share_heaps() -> None:
    """Each heap keeps up to 64 MB that `release_free_memory` cannot reach."""
    _call("mallopt", _M_ARENA_MAX, -(-thread_count() // THREADS_A_HEAP))


def release_free_memory() -> None:
    _call("malloc_trim", 0)


def _call(name: str, *arguments: int) -> None:
    if function := getattr(ctypes.CDLL(None), name, None):  # Only glibc has these.
        function(*arguments)
