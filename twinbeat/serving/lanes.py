"""Where an answer is worked out, so that a slow one holds up no quick one."""

from asyncio import get_running_loop
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from time import thread_time
from typing import TypeVar

Answer = TypeVar("Answer")

QUICK_SECONDS = 0.004
SMOOTHING = 0.25
REMEMBERED_KINDS = 1024


@dataclass
class _Cost:
    seconds: float = 2 * QUICK_SECONDS
    """A running mean of CPU time. A kind of question must first prove to be quick."""

    def measure(self, work: Callable[[], Answer]) -> Answer:
        start = thread_time()
        answer = work()
        self.seconds += SMOOTHING * (thread_time() - start - self.seconds)
        return answer


class Lanes:
    def __init__(self) -> None:
        self._usual = ThreadPoolExecutor(4, "answer")
        self._long = ThreadPoolExecutor(1, "long-answer")
        self._cost_of = lru_cache(REMEMBERED_KINDS)(lambda _: _Cost())

    async def run(self, kind: Hashable, work: Callable[[], Answer]) -> Answer:
        """On the event loop if its kind has been quick, since threads fight over the GIL."""
        cost = self._cost_of(kind)
        if cost.seconds < QUICK_SECONDS:
            return cost.measure(work)
        return await get_running_loop().run_in_executor(self._usual, cost.measure, work)

    async def run_long(self, work: Callable[[], Answer]) -> Answer:
        """Long answers wait for each other, and so leave the other threads to the rest."""
        return await get_running_loop().run_in_executor(self._long, work)
