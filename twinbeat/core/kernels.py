"""Compiled loops, and the threads that run them.

Kernels release the GIL and run on plain threads, each on a fixed shard of the work. numba's own
`parallel=True` is not used: it aborts when two Prefect tasks enter it at once.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import TypeVar, cast

import numba
import numpy as np

from twinbeat.core.kernel_cache import KernelCache
from twinbeat.core.rows import Offsets
from twinbeat.core.threads import one_blas_thread, thread_count

Function = TypeVar("Function", bound=Callable[..., object])
Job = TypeVar("Job")
Result = TypeVar("Result")

REORDERING = {"reassoc", "contract", "arcp", "nsz"}


def kernel(function: Function) -> Function:
    """Compile with IEEE arithmetic."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """Compile so that sums may run in SIMD lanes. NaN and infinity keep their meaning."""
    return _compile(function, fastmath=REORDERING)


def inline_kernel(function: Function) -> Function:
    """A `vector_kernel` so short that calling it would cost as much as running it."""
    return _compile(function, fastmath=REORDERING, forceinline=True)


def _compile(function: Function, **options: object) -> Function:
    compiled = numba.njit(function, nogil=True, error_model="numpy", **options)
    with suppress(RuntimeError):  # A read-only install and home leave nowhere to cache.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def in_threads(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """`work` on every job, with results in the order of the jobs."""
    jobs = list(jobs)
    if len(jobs) < 2 or thread_count() == 1:
        return [work(job) for job in jobs]
    with one_blas_thread(), ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, jobs))


def spans(length: int, size: int) -> list[slice]:
    """`range(length)` in pieces of `size`. They do not depend on the number of threads."""
    return [slice(start, stop) for start, stop in pairwise([*range(0, length, size), length])]


def even_spans(starts: Offsets, size: int) -> list[slice]:
    """Rows that begin at `starts`, in at least one piece, each of about `size` entries."""
    edges = np.flatnonzero(np.diff(starts[:-1] // size)) + 1
    return [slice(*ends) for ends in pairwise([0, *edges.tolist(), len(starts) - 1])]
