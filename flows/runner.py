"""A child process that starts the runs of the deployments whose ids are its arguments.

It leads a process group, which holds its runs. Its standard input closes however the parent ends,
and then the group is killed, so not even `kill -9` leaves a run behind.
"""

import asyncio
import os
import signal
import sys
import threading
from typing import Any
from uuid import UUID

from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

POLL_SECONDS = 1


class Registered(RunnerDeployment):
    """A runner would register what it is given, but this is on the server already."""

    async def aapply(self, *_: Any, **__: Any) -> UUID:
        return UUID(self.name)


async def run(deployments: list[str]) -> None:
    runner = Runner(
        "twinbeat",
        query_seconds=POLL_SECONDS,
        prefetch_seconds=0,  # A run that is fetched early holds its deployment's only slot.
        limit=None,
        pause_on_shutdown=False,
    )
    for deployment in deployments:
        await runner.aadd_deployment(Registered(name=deployment))
    await runner.start()


def die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=die_with_parent, daemon=True).start()
    asyncio.run(run(sys.argv[1:]))
