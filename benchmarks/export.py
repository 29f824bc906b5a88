"""`export for-you` beside implicit's ALS `recommend`, for every user of a log, on equal threads.

python -m benchmarks.export EVENTS [WORKSPACE]

EVENTS is a Parquet file with `user` and `item`. A WORKSPACE that has no release is trained on it,
so that a later run can reuse it. implicit gets vectors as long as those of `als`, and only returns
arrays; Twinbeat also opens the release, solves each user's vector and writes the file. Set
NUMBA_NUM_THREADS to change the threads of both.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from implicit.cpu.als import AlternatingLeastSquares
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.common import best_of, report
from tests.support import command
from twinbeat.core.threads import thread_count
from twinbeat.models.factorisation.als import AlsSettings
from twinbeat.pipeline.exports import Order, export
from twinbeat.pipeline.releases.live import live_name
from twinbeat.pipeline.workspace import Workspace

K, REPEATS, SWEEPS = 10, 3, 3


def implicit_seconds(events: Path) -> float:
    cells = pl.read_parquet(events, columns=["user", "item"]).unique()
    users, items = cells.select(pl.all().rank("dense") - 1).to_numpy().T
    matrix = sparse.csr_matrix((np.full(len(users), 10, np.float32), (users, items)))
    with threadpool_limits(1, "blas"):  # As implicit asks, for a fit.
        model = AlternatingLeastSquares(
            AlsSettings().dimensions, iterations=SWEEPS, num_threads=thread_count()
        )
        model.fit(matrix, show_progress=False)

    def seconds(blas_threads: int) -> float:
        with threadpool_limits(blas_threads, "blas"):
            return best_of(REPEATS, partial(model.recommend, np.arange(matrix.shape[0]), matrix, K))

    return min(map(seconds, {1, thread_count()}))


def main(events: Path, workspace: Workspace, out: Path) -> None:
    if not live_name(workspace):
        command("run", "-w", workspace.root, "--events", events)
    peer, rows = implicit_seconds(events), []
    for model in ("blend", "als"):
        seconds = best_of(REPEATS, partial(export, workspace, Order("for-you", out, K, model)))
        rows.append(
            {
                "model": model,
                "lists": pl.read_parquet(out)["user"].n_unique(),
                "threads": thread_count(),
                "implicit s": peer,
                "twinbeat s": seconds,
                "times as fast": peer / seconds,
            }
        )
    report(rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="implicit")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else f"{scratch}/workspace")
        main(Path(sys.argv[1]).resolve(), Workspace(folder.resolve()), Path(scratch, "out.parquet"))
