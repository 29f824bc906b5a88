"""A child process that starts the runs of the deployments whose ids are its arguments."""

import asyncio
import sys
from typing import Any
from uuid import UUID

from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

from twinbeat.core.processes import end_with_parent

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


if __name__ == "__main__":
    end_with_parent(grace=0)  # Its runs are killed with it, and the next start marks them crashed.
    asyncio.run(run(sys.argv[1:]))
