"""Where coarse tasks run: in place or, if the settings name a scheduler, on Dask."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, TypeVar

from prefect import Task

from twinbeat.core.errors import SettingsError
from twinbeat.core.workers import current_pool, using_pool
from twinbeat.pipeline.workspace import Workspace

R = TypeVar("R")


@contextmanager
def cluster(workspace: Workspace) -> Iterator[None]:
    """Within the block, `submit` and `distribute` use the workspace's scheduler, if it has one."""
    if not (address := workspace.settings.scheduler):
        yield
        return
    if not find_spec("prefect_dask"):
        raise SettingsError(
            "`scheduler` needs the `dask` extra. Install twinbeat[dask], "
            "or remove the setting to run on this machine."
        )
    from twinbeat.tasks.dask_pool import connected_pool

    with connected_pool(workspace, address) as pool, using_pool(pool):
        yield


def submit(task: Task[..., R], **parameters: Any) -> Callable[[], R]:
    """Returns a function that gives the result. On one machine, the task runs only then."""
    if start := getattr(current_pool(), "submit", None):
        return start(task, parameters)  # type: ignore[no-any-return]
    return partial(task, **parameters)
