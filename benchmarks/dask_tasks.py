"""What a task costs on Dask, beside the same task in place. Needs the `dask` extra.

python -m benchmarks.dask_tasks
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from tests.dask_cluster import Cluster
from tests.support import Shop
from twinbeat.flows.flow import Folder, flow
from twinbeat.pipeline.workspace import Workspace
from twinbeat.tasks.cluster import cluster, submit
from twinbeat.tasks.dask_pool import run_call


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    def once() -> float:
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return median(once() for _ in range(repeats))


@flow
def time_tasks(workspace: Folder) -> None:
    place = Workspace.at(workspace)

    def run(count: int, megabytes: int = 0) -> None:
        call = partial(len, np.random.default_rng(0).random(megabytes * 125_000))
        arguments = {"workspace": place, "label": "Nothing", "call": call}
        for result in [submit(run_call, part=part, **arguments) for part in range(count)]:
            result()

    with cluster(place):
        print(f"  first two tasks      {seconds(lambda: run(2)):.3f} s")
        print(f"  one task, awaited    {seconds(lambda: run(1), 15):.3f} s")
        print(f"  each of 20 at once   {seconds(lambda: run(20)) / 20:.3f} s")
        print(f"  one task with 100 MB {seconds(lambda: run(1, 100), 3):.3f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder)) as workers:
        shop = Shop.create(Path(folder) / "shop")
        print("In place")
        time_tasks(shop.root)
        workers.start()
        workers.have_two_workers()
        shop.configure(top=f'scheduler = "{workers.address}"')
        print("On two workers")
        time_tasks(shop.root)


if __name__ == "__main__":
    main()
