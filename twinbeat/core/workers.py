"""Coarse jobs that may run on other machines. Without a crew, they run in this process."""

import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Protocol

from twinbeat.core.kernels import Job, Result, in_threads
from twinbeat.core.threads import thread_count

JOBS_A_THREAD = 8
JOBS_A_WORKER = 64
Runner = Callable[[Callable[[Job], Result], Iterable[Job]], list[Result]]


class Crew(Protocol):
    """Workers in other processes."""

    def size(self) -> int:
        """How many there are now; at least 1."""

    def run(self, label: str, errands: Sequence[Callable[[], Result]]) -> list[Result]:
        """Call each errand on some worker, perhaps more than once."""


_crew: ContextVar[Crew | None] = ContextVar("crew", default=None)


@contextmanager
def employing(crew: Crew) -> Iterator[None]:
    token = _crew.set(crew)
    try:
        yield
    finally:
        _crew.reset(token)


def current_crew() -> Crew | None:
    return _crew.get()


def in_turn(work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
    """For jobs that each use every core."""
    return [work(job) for job in jobs]


def spread(
    label: str,
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    run: Runner[Job, Result] = in_threads,
) -> list[Result]:
    """`run(work, jobs)`, with the jobs dealt out among the crew if there is one.

    A result must depend only on `work` and its job. Make `work` a `partial` of a module's
    function: a closure would take its kernels along, and each worker would compile them again.
    """
    jobs, crew = list(jobs), current_crew()
    if crew is None or len(jobs) < 2:
        return run(work, jobs)
    hands = min(crew.size(), len(jobs))
    errands = [partial(_errand, run, work, jobs[hand::hands]) for hand in range(hands)]
    results = crew.run(label, errands)
    return [results[number % hands][number // hands] for number in range(len(jobs))]


def _errand(
    run: Runner[Job, Result], work: Callable[[Job], Result], jobs: list[Job]
) -> list[Result]:
    # Arrays in a network buffer may be read-only or unaligned, which changes how they are summed.
    return run(deepcopy(work), jobs)


def round_size() -> int:
    """How many short jobs to spread at once, when their results are too large to hold together."""
    crew = current_crew()
    return JOBS_A_WORKER * crew.size() if crew else JOBS_A_THREAD * thread_count()


def names_scheduler(settings_file: Path) -> bool:
    """A glance for commands that otherwise need no settings, and work without valid ones."""
    with suppress(OSError, ValueError):
        return "scheduler" in tomllib.loads(settings_file.read_text(encoding="utf-8-sig"))
    return False
