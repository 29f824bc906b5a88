"""How many threads to run, and keeping the native libraries to that."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import Any

POOL_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_blas_lock, _blas_limit, _blas_holders = Lock(), ExitStack(), 0


def thread_count() -> int:
    """`NUMBA_NUM_THREADS`, or the cores that this process's affinity and CPU quota allow."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or _allowed_cores())


def limit_native_threads() -> None:
    """BLAS and OpenMP count the machine's cores, and crawl under a container's smaller quota."""
    from threadpoolctl import ThreadpoolController

    count = thread_count()
    if count < len(os.sched_getaffinity(0)) and not any(map(os.environ.get, POOL_VARIABLES)):
        os.environ.update(dict.fromkeys(POOL_VARIABLES, str(count)))  # For those loaded later.
        ThreadpoolController().limit(limits=count)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Its rounding depends on its number of threads, and they crawl when a core is busy.

    The limit is the whole process's, so the first caller sets it and the last lifts it.
    """
    global _blas_holders
    with _blas_lock:
        if not _blas_holders:
            _blas_limit.enter_context(_native_pools().limit(limits=1, user_api="blas"))
        _blas_holders += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_holders -= 1
            if not _blas_holders:
                _blas_limit.close()


@cache
def _allowed_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


@cache
def _native_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
