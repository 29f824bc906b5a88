"""C5 beside Surprise's CoClustering, on a million generated ratings: one seed, one thread.

Surprise never stops early, so it is given exactly as many iterations as C5 ran. "matrix" starts
each from its own ready structure and "frame" from a data frame; both end with a model that can
predict. Surprise takes long enough to be timed once. The two forms may stop after different numbers
of iterations, so Surprise is timed for each.
"""

import os

import numpy as np
import polars as pl
import surprise
from threadpoolctl import threadpool_limits

import twinbeat
from benchmarks.common import best_of, generated_ratings, report
from twinbeat.models.c5.c5 import C5, C5Settings
from twinbeat.models.fitting import fit_model
from twinbeat.pipeline.frames import from_frames

CELLS, USERS, ITEMS = 1_000_000, 6_000, 4_000
CLUSTERS = [(3, 3), (15, 16)]
FORMS = ["published", "shrunk"]
REPEATS = 5


def training_rmse(peer: surprise.CoClustering) -> float:
    """Of the unclipped formula, which is what both minimise."""
    users, items, ratings = np.array(list(peer.trainset.all_ratings())).T
    users, items = users.astype(int), items.astype(int)
    g, h = peer.cltr_u[users], peer.cltr_i[items]
    estimates = peer.avg_cocltr[g, h] - peer.avg_cltr_u[g] - peer.avg_cltr_i[h]
    estimates += peer.user_mean[users] + peer.item_mean[items]
    return float(np.sqrt(np.mean((ratings - estimates) ** 2)))


def compare(events: pl.DataFrame, form: str, item_clusters: int, user_clusters: int) -> list[dict]:
    options = {"item_clusters": item_clusters, "user_clusters": user_clusters, "restarts": 1}
    options["form"] = form
    data, settings = from_frames(events, kind="ratings").data, C5Settings(**options)
    summary = fit_model(C5, data, settings, seed=0).summary()
    iterations = len(summary["objectives"][0]) - 1
    ours = {
        "matrix": best_of(REPEATS, lambda: fit_model(C5, data, settings, seed=0)),
        "frame": best_of(REPEATS, lambda: twinbeat.fit("c5", events, kind="ratings", **options)),
    }

    frame, reader, loaded = events.to_pandas(), surprise.Reader(rating_scale=(1, 5)), []
    loading = best_of(
        1, lambda: loaded.append(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())
    )
    peer = surprise.CoClustering(user_clusters, item_clusters, iterations, random_state=0)
    fitting = best_of(1, lambda: peer.fit(loaded[0]))
    peer_rmse = training_rmse(peer)
    return [
        {
            "form": form,
            "clusters": f"{item_clusters}x{user_clusters}",
            "from": start,
            "iterations": iterations,
            "Surprise s": seconds,
            "twinbeat s": ours[start],
            "times faster": seconds / ours[start],
            "Surprise RMSE": peer_rmse,
            "twinbeat RMSE": summary["objective"] ** 0.5,
        }
        for start, seconds in {"matrix": fitting, "frame": loading + fitting}.items()
    ]


if __name__ == "__main__":
    os.environ["NUMBA_NUM_THREADS"] = "1"
    ratings = generated_ratings(CELLS, USERS, ITEMS, seed=0)
    with threadpool_limits(1):
        cases = [(form, *shape) for form in FORMS for shape in CLUSTERS]
        report([row for case in cases for row in compare(ratings, *case)])
