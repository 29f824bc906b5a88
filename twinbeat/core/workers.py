"""Coarse jobs that may run on other machines. Without a pool, they run in this process."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from pathlib import Path
from socket import gethostname
from typing import Protocol

from twinbeat.core.errors import UnreachableError
from twinbeat.core.kernels import Job, Result, in_threads
from twinbeat.core.threads import thread_count

JOBS_A_THREAD = 8
JOBS_A_WORKER = 64
Runner = Callable[[Callable[[Job], Result], Iterable[Job]], list[Result]]


class WorkerPool(Protocol):
    """Workers in other processes."""

    def size(self) -> int:
        """How many there are now; at least 1."""

    def run(self, label: str, calls: Sequence[Callable[[], Result]]) -> list[Result]:
        """Make each call on some worker, perhaps more than once."""


_pool: ContextVar[WorkerPool | None] = ContextVar("pool", default=None)


@contextmanager
def using_pool(pool: WorkerPool) -> Iterator[None]:
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)


def current_pool() -> WorkerPool | None:
    return _pool.get()


def in_turn(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """For jobs that each use every core."""
    return [work(job) for job in jobs]


def distribute(
    label: str,
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    run: Runner[Job, Result] = in_threads,
) -> list[Result]:
    """`run(work, jobs)`, with the jobs dealt out among the pool if there is one.

    A result must depend only on `work` and its job. Make `work` a `partial` of a module's
    function: a closure would take its kernels along, and each worker would compile them again.
    """
    jobs, pool = list(jobs), current_pool()
    if pool is None or len(jobs) < 2:
        return run(work, jobs)
    shares = min(pool.size(), len(jobs))
    calls = [partial(_run_share, run, work, jobs[share::shares]) for share in range(shares)]
    results = pool.run(label, calls)
    return [results[number % shares][number // shares] for number in range(len(jobs))]


def _run_share(
    run: Runner[Job, Result], work: Callable[[Job], Result], jobs: list[Job]
) -> list[Result]:
    # Arrays in a network buffer may be read-only or unaligned, which changes how they are summed.
    return run(deepcopy(work), jobs)


def require_shared(folder: Path) -> None:
    """A job calls this first, with what it reads of the workspace."""
    if not folder.is_dir():
        raise UnreachableError(
            f"{gethostname()} cannot see {folder}. "
            "Every worker needs the workspace on shared storage, at the same path."
        )


def round_size() -> int:
    """How many short jobs to distribute at once, if their results are too large to hold all."""
    pool = current_pool()
    return JOBS_A_WORKER * pool.size() if pool else JOBS_A_THREAD * thread_count()


def names_scheduler(settings_file: Path) -> bool:
    """A glance for commands that otherwise need no settings, and work without valid ones."""
    with suppress(OSError, ValueError):
        return "scheduler" in tomllib.loads(settings_file.read_text(encoding="utf-8-sig"))
    return False
