"""Running tasks on a Dask scheduler. Only this module needs the `dask` extra."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

import dask.config
import distributed
import psutil
from prefect import Task
from prefect.futures import PrefectFuture
from prefect.settings import get_current_settings
from prefect_dask.task_runners import DaskTaskRunner

from twinbeat.core import progress
from twinbeat.core.errors import SettingsError, TwinbeatError
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.prefect_server import LOOPBACK
from twinbeat.tasks.step import step

R = TypeVar("R")

PATIENCE_SECONDS = 10
"""For the scheduler to answer, and then for its first worker."""
QUIET = {"distributed.admin.large-graph-warning-threshold": "1TB"}


@step("{label}, part {part}")
def run_call(workspace: Workspace, label: str, part: int, call: Callable[[], Any]) -> Any:
    return call()


@dataclass(frozen=True)
class DaskPool:
    workspace: Workspace
    runner: DaskTaskRunner

    def size(self) -> int:
        return max(len(self.runner.client.nthreads()), 1)

    def submit(self, task: Task[..., R], parameters: dict[str, Any]) -> Callable[[], R]:
        label = str(task.task_run_name).format(**parameters)
        return partial(_wait, label, self._start(task, parameters))

    def run(self, label: str, calls: Sequence[Callable[[], R]]) -> list[R]:
        common = {"workspace": self.workspace, "label": label}
        futures = [
            self._start(run_call, common | {"part": part, "call": call})
            for part, call in enumerate(calls, 1)
        ]
        return [future.result() for future in futures]

    def _start(self, task: Task[..., R], parameters: dict[str, Any]) -> PrefectFuture[R]:
        with dask.config.set(QUIET):
            return self.runner.submit(task, parameters)


@contextmanager
def connected_pool(workspace: Workspace, address: str) -> Iterator[DaskPool]:
    """Tasks that have not started when the block ends are dropped."""
    with DaskTaskRunner(address=address, client_kwargs={"timeout": PATIENCE_SECONDS}) as runner:
        _check_reach(_workers(runner, address))
        try:
            yield DaskPool(workspace, runner)
        except distributed.KilledWorker as error:
            raise TwinbeatError(
                "Every Dask worker that took one task died. See the log of the last, at "
                f"{error.last_worker.address}: it may need more memory."
            ) from error
        except CancelledError as error:
            raise TwinbeatError(
                f"The Dask scheduler at {address} stopped or dropped a task. See its log."
            ) from error


def _wait(label: str, future: PrefectFuture[R]) -> R:
    with progress.step(label):
        return future.result()


def _workers(runner: DaskTaskRunner, address: str) -> list[str]:
    remedy = "or remove `scheduler` from twinbeat.toml to run on this machine"
    try:
        client = runner.client
    except (OSError, RuntimeError, TypeError) as error:
        raise TwinbeatError(
            f"No Dask scheduler answers at {address} ({error}). Start `dask scheduler`, {remedy}."
        ) from error
    try:
        client.wait_for_workers(1, PATIENCE_SECONDS)
    except TimeoutError as error:
        raise TwinbeatError(
            f"The Dask scheduler at {address} has no worker. Start `dask worker`, {remedy}."
        ) from error
    return list(client.nthreads())


def _check_reach(workers: list[str]) -> None:
    """Workers report to Prefect, and the server that a command brings listens only on loopback."""
    if urlsplit(get_current_settings().api.url or "").hostname not in (LOOPBACK, "localhost"):
        return
    here = {each.address for card in psutil.net_if_addrs().values() for each in card}
    if away := [worker for worker in workers if urlsplit(worker).hostname not in here]:
        raise SettingsError(
            f"The Dask worker at {away[0]} cannot reach a Prefect server on this machine's "
            "loopback. Set PREFECT_API_URL to a server that every worker can reach."
        )
