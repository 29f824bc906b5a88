"""ease's fit beside irspack's, on real events, at equal threads and with the same ridge.

python -m benchmarks.ease EVENTS.parquet ...

Both get the busiest items that our default memory holds, so both are exact. irspack keeps every
link, and our time includes choosing the strongest. Set NUMBA_NUM_THREADS to change the threads of
both.
"""

import sys
from math import isqrt

from irspack import DenseSLIMRecommender
from threadpoolctl import threadpool_limits

from benchmarks.common import best_of, report
from benchmarks.held_out import HeldOut
from twinbeat.core.rows import Rows
from twinbeat.core.threads import thread_count
from twinbeat.models.ease.autoencoder import solve_links
from twinbeat.models.ease.ease import EaseSettings, natural_ridge

SETTINGS = EaseSettings()
MOST_ITEMS = isqrt(int(SETTINGS.memory_mb * 2**20) // 4)


def compare(file: str) -> dict[str, object]:
    data = HeldOut.read(file, MOST_ITEMS)
    rows, (users, width) = data.rows, data.train.shape
    ridge = natural_ridge(rows)

    def fit_ours() -> Rows:
        return solve_links(rows, width, ridge, SETTINGS.links, SETTINGS.memory_mb)[0]

    links, peer = fit_ours().to_csr(width), DenseSLIMRecommender(data.train, ridge)
    our_seconds = best_of(1, fit_ours)
    with threadpool_limits(thread_count(), "blas"):
        their_seconds = best_of(1, peer.learn)
    return {
        "data": file,
        "users": users,
        "items": width,
        "threads": thread_count(),
        "irspack's nDCG": data.ndcg(peer.get_score),
        "its seconds": their_seconds,
        "our nDCG": data.ndcg(lambda users: (data.train[users] @ links).toarray()),
        "our seconds": our_seconds,
        "times as fast": their_seconds / our_seconds,
    }


if __name__ == "__main__":
    report([compare(file) for file in sys.argv[1:]])
