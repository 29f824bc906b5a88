"""user-knn beside Surprise's KNNWithMeans: fit plus prediction, from frames of ids to values.

    python -m benchmarks.user_knn FOLDER

FOLDER holds events.parquet (user, item, value) and pairs.parquet (user, item). Both use unshrunk
Pearson and 40 positive neighbours, on one thread, which is all that Surprise can use.
"""

import os
import sys
from pathlib import Path

os.environ.update(NUMBA_NUM_THREADS="1", POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1")

import numpy as np
import polars as pl
import surprise

import twinbeat
from benchmarks.common import best_of, report
from twinbeat.pipeline import exports
from twinbeat.ranking.recommender import Recommender

NEIGHBOURS = 40
REPEATS = 5


def compare(folder: Path) -> list[dict[str, object]]:
    # By user, so that both break a tie at the last neighbour in the same way.
    events = pl.read_parquet(folder / "events.parquet", columns=["user", "item", "value"])
    events, pairs = events.sort("user"), pl.read_parquet(folder / "pairs.parquet")
    table, asked = events.to_pandas(), pairs.select("user", "item").rows()
    reader = surprise.Reader(rating_scale=(events["value"].min(), events["value"].max()))
    settings = {"similarity": "pearson", "shrinkage": 0, "negative": False}

    def fit() -> Recommender:
        return twinbeat.fit("user-knn", events, kind="ratings", neighbours=NEIGHBOURS, **settings)

    def in_one_batch() -> np.ndarray:
        recommender = fit()
        known, model = recommender.lookups, recommender.models["user-knn"]
        users, items = known.users.find_all(pairs["user"]), known.items.find_all(pairs["item"])
        return model.predict(known.histories, items, users).values

    def exported() -> np.ndarray:
        return pl.concat(exports.values(fit(), pairs))["prediction"].to_numpy()

    def theirs() -> np.ndarray:
        model = surprise.KNNWithMeans(NEIGHBOURS, sim_options={"name": "pearson"}, verbose=False)
        model.fit(surprise.Dataset.load_from_df(table, reader).build_full_trainset())
        return np.array([model.predict(user, item).est for user, item in asked])

    # For an item that nobody rated, Surprise gives the global mean and Twinbeat the user's.
    known = np.isin(pairs["item"], events["item"]) & np.isin(pairs["user"], events["user"])
    expected, their_seconds = theirs(), best_of(REPEATS, theirs)
    rows = []
    for route, ours in {"one batch": in_one_batch, "export values": exported}.items():
        gaps, our_seconds = np.abs(ours() - expected)[known], best_of(REPEATS, ours)
        rows.append(
            {
                "route": route,
                "surprise s": their_seconds,
                "twinbeat s": our_seconds,
                "times faster": their_seconds / our_seconds,
                "known pairs": len(gaps),
                "differ by over 1e-5": int((gaps > 1e-5).sum()),
            }
        )
    return rows


if __name__ == "__main__":
    report(compare(Path(sys.argv[1])))
