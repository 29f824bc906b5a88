"""item-knn's fit beside similaripy and implicit, on a million generated cells.

All compute the plain cosine, which is what they share, on equal threads, each from its own ready
matrix. Set NUMBA_NUM_THREADS to change the threads of all three.
"""

import warnings

import numpy as np
import similaripy
from implicit.nearest_neighbours import CosineRecommender
from scipy import sparse

from benchmarks.common import best_of, generated_ratings, report
from twinbeat.core.rows import Rows
from twinbeat.core.threads import thread_count
from twinbeat.models.knn.item_knn import ItemKnn, ItemKnnSettings
from twinbeat.pipeline.frames import from_frames

CELLS = 1_000_000
SHAPES = {"small": (6_000, 4_000), "large": (50_000, 100_000)}
SETTINGS = ItemKnnSettings(neighbours=200, shrinkage=0, max_history=CELLS)
REPEATS = 3
ROUNDING = 0.008
"""Of the largest value in a packed row."""


def as_scipy(rows: Rows, width: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((rows.values, rows.columns, rows.starts), (rows.height, width))


def agreement(ours: sparse.csr_matrix, theirs: sparse.csr_matrix, packed: bool) -> float:
    """The share of items whose similarities, sorted, are equal. Ties may name other neighbours.

    A packed table is equal if it is within its rounding.
    """
    theirs = sparse.csr_matrix(theirs)
    theirs.setdiag(0)
    theirs.eliminate_zeros()
    pairs = zip(*(np.split(side.data, side.indptr[1:-1]) for side in (ours, theirs)), strict=True)
    same = [
        len(a) == len(b)
        and np.allclose(np.sort(a), np.sort(b), atol=1e-4 + packed * ROUNDING * b.max(initial=0))
        for a, b in pairs
    ]
    return float(np.mean(same))


def compare(catalogue: str, users: int, items: int) -> list[dict]:
    data = from_frames(generated_ratings(CELLS, users, items, 0), kind="counts").data
    by_user = as_scipy(data.cells, data.n_items).sorted_indices()
    by_item, doubles = by_user.T.tocsr(), by_user.astype(np.float64)
    k, threads = SETTINGS.neighbours + 1, thread_count()  # The peers count an item as its own.

    def fit_twinbeat() -> dict:
        return ItemKnn.fit(data, SETTINGS, seed=0)

    def fit_similaripy() -> sparse.csr_matrix:
        return similaripy.cosine(
            by_item, by_user, k=k, verbose=False, format_output="csr", num_threads=threads
        )

    def fit_implicit() -> sparse.csr_matrix:
        model = CosineRecommender(K=k, num_threads=threads)
        model.fit(doubles, show_progress=False)
        return model.similarity

    fitted = fit_twinbeat()
    ours = as_scipy(fitted.tables.take(np.arange(data.n_items)), data.n_items)
    our_seconds = best_of(REPEATS, fit_twinbeat)
    rows = []
    for peer, fit in {"similaripy": fit_similaripy, "implicit": fit_implicit}.items():
        seconds = best_of(REPEATS, fit)
        rows.append(
            {
                "catalogue": f"{catalogue}, {data.n_items:,} items",
                "threads": threads,
                "peer": peer,
                "peer s": seconds,
                "twinbeat s": our_seconds,
                "times faster": seconds / our_seconds,
                "agreement": agreement(ours, fit(), packed=not len(fitted.links.columns)),
            }
        )
    return rows


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="implicit")  # About its own format conversions.
    report([row for name, shape in SHAPES.items() for row in compare(name, *shape)])
