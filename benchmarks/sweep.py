"""A 6 by 6 sweep with 8 seeds a cell, beside three fits of Surprise's CoClustering: one thread.

The generated counts are shaped like podcast shows by listening apps. Both sides see `log1p` of
them. The sweep's time includes its two yardsticks; Surprise's leaves out loading.
"""

import os

import numpy as np
import polars as pl
import surprise
from threadpoolctl import threadpool_limits

from benchmarks.common import best_of, report
from twinbeat.analysis.sweep import sweep
from twinbeat.models.c5.c5 import C5Settings
from twinbeat.pipeline.frames import from_frames

SHOWS, APPS = 2_400, 140
COUNTS = [2, 4, 8, 12, 16, 20]


def generated_counts(seed: int) -> pl.DataFrame:
    rng = np.random.default_rng(seed)
    taste = rng.normal(0, 0.8, (8, 10))[np.arange(APPS) % 8][:, np.arange(SHOWS) % 10]
    levels = rng.normal(0, 2, (APPS, 1)) + rng.normal(-1.5, 1.5, SHOWS) + taste
    counts = rng.poisson(np.exp(levels + rng.normal(0, 0.4, levels.shape)))
    apps, shows = np.nonzero(counts)
    return pl.DataFrame({"user": apps, "item": shows, "value": counts[apps, shows]})


if __name__ == "__main__":
    os.environ["NUMBA_NUM_THREADS"] = "1"
    events = generated_counts(seed=0)
    data = from_frames(events, kind="counts").data
    logs = events.with_columns(pl.col("value").log1p())
    reader = surprise.Reader(rating_scale=(0, logs["value"].max()))
    trainset = surprise.Dataset.load_from_df(logs.to_pandas(), reader).build_full_trainset()
    with threadpool_limits(1):
        sweep(data, [2], [2], C5Settings(), seeds=1, seed=0)  # Loads the kernels.
        ours = best_of(1, lambda: sweep(data, COUNTS, COUNTS, C5Settings(), seeds=8, seed=0))
        peers = [surprise.CoClustering(16, 15, random_state=seed) for seed in range(3)]
        theirs = best_of(1, lambda: [peer.fit(trainset) for peer in peers])
    report([{"cells": len(events), "three Surprise fits s": theirs, "sweep s": ours}])
