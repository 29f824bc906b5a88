"""From the cells to a fitted model, for any member of the family."""

from twinbeat.data.dataset import Dataset
from twinbeat.models.c5.c5_state import FittedC5
from twinbeat.models.c5.family import Member
from twinbeat.models.c5.family_problem import FamilyProblem
from twinbeat.models.c5.reassignment import ClusteringProblem, best_of_runs, train
from twinbeat.models.c5.shrinking import train_shrunk
from twinbeat.models.c5.statistics import ratio


def fit_clusters(
    data: Dataset, member: Member, shape: tuple[int, int], restarts: int, iterations: int, seed: int
) -> FittedC5:
    member.check(data.cells)
    matrix, whole = (data.cells, data.n_items), data.kind == "clicks"
    search = shape, restarts, iterations, seed
    shrinkage = None
    if member.averages_restarts:
        runs, shrinkage = train_shrunk(data.cells, data.n_items, *search)
    elif member.classic:
        runs = train(ClusteringProblem.of(*matrix, whole), *search)
    else:
        runs = train(FamilyProblem.of(*matrix, whole, member), *search)
    best = best_of_runs(runs)
    return FittedC5(
        user_clusters=best.row_clusters,
        item_clusters=best.column_clusters,
        block_means=ratio(best.blocks.sums, best.blocks.counts, best.blocks.mean),
        objectives=[list(map(float, run.objectives)) for run in runs],
        shrinkage=shrinkage,
    )
