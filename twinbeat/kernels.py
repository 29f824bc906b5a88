"""Compiled loops, and the threads that run them.

Kernels release the GIL and run on plain threads, each on a fixed shard of the work. numba's own
`parallel=True` is not used: it aborts when two Prefect tasks enter it at once.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from twinbeat.rows import Offsets

Function = TypeVar("Function", bound=Callable[..., object])
Job = TypeVar("Job")
Result = TypeVar("Result")


def kernel(function: Function) -> Function:
    """Compile with IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Compile so that sums may run in SIMD lanes. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without setting up the compiler, which is half of a query's start-up."""

    def load_overload(self, signature: object, context: object) -> object:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    compiled = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    with suppress(RuntimeError):  # A read-only install and home leave nowhere to cache.
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


def thread_count() -> int:
    """The cores this process may use, or `NUMBA_NUM_THREADS`."""
    return int(os.environ.get("NUMBA_NUM_THREADS", numba.config.NUMBA_DEFAULT_NUM_THREADS))


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`work` on every job, with results in the order of the jobs."""
    jobs = list(jobs)
    if len(jobs) < 2 or thread_count() == 1:
        return [work(job) for job in jobs]
    with one_blas_thread(), ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, jobs))


def one_blas_thread() -> AbstractContextManager[object]:
    """Its rounding depends on its number of threads, and they crawl when a core is busy."""
    limit: AbstractContextManager[object] = _native_pools().limit(limits=1, user_api="blas")
    return limit


@cache
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def spans(length: int, size: int) -> list[slice]:
    """`range(length)` in pieces of `size`. They do not depend on the number of threads."""
    return [slice(start, stop) for start, stop in pairwise([*range(0, length, size), length])]


def even_spans(starts: Offsets, size: int) -> list[slice]:
    """Rows that begin at `starts`, in at least one piece, each of about `size` entries."""
    edges = np.flatnonzero(np.diff(starts[:-1] // size)) + 1
    return [slice(*ends) for ends in pairwise([0, *edges.tolist(), len(starts) - 1])]
