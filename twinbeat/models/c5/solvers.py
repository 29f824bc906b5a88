"""From the cells to the arrays of a fitted model, for any member of the family."""

import numpy as np

from twinbeat.core.rows import Arrays
from twinbeat.data.dataset import Dataset
from twinbeat.models.c5.family import Member
from twinbeat.models.c5.family_problem import FamilyProblem
from twinbeat.models.c5.reassignment import ClusteringProblem, best_of_runs, train
from twinbeat.models.c5.shrinking import train_shrunk
from twinbeat.models.c5.statistics import ratio


def fit_arrays(
    data: Dataset, member: Member, shape: tuple[int, int], restarts: int, iterations: int, seed: int
) -> Arrays:
    member.check(data.cells)
    matrix, whole = (data.cells, data.n_items), data.kind == "clicks"
    search = shape, restarts, iterations, seed
    arrays: Arrays = {}
    if member.votes:
        runs, averaged, strengths, weights = train_shrunk(data.cells, data.n_items, *search)
        arrays = averaged.pack() | {"strengths": strengths, "weights": weights}
        arrays["interactions"] = np.pad(best_of_runs(runs).interactions, (0, 1))
    elif member.classic:
        runs = train(ClusteringProblem.of(*matrix, whole), *search)
    else:
        runs = train(FamilyProblem.of(*matrix, whole, member), *search)
    best = best_of_runs(runs)
    return arrays | {
        "user_clusters": best.row_clusters,
        "item_clusters": best.column_clusters,
        "block_means": ratio(best.blocks.sums, best.blocks.counts, best.blocks.mean),
        "objectives": np.concatenate([run.objectives for run in runs]),
        "objective_counts": np.array([len(run.objectives) for run in runs]),
    }
