"""C5 made to generalise: shrunk means, and block terms trusted as far as held-out cells allow.

value = mean + row bias + column bias + weight · trust · the restarts' mean term
"""

import numpy as np

from twinbeat.core.rows import Doubles, Rows
from twinbeat.models.c5.c5_state import Shrinkage
from twinbeat.models.c5.reassignment import ClusteringProblem, Run, best_of_runs, train
from twinbeat.models.c5.restarts import Restarts, trust
from twinbeat.models.factorisation.biases import Biases
from twinbeat.models.factorisation.holdout import Holdout

UNTESTED_WEIGHT = 1.0
LARGEST_WEIGHT = 3.0
"""Above 1, because restarts that miss a true pattern water down those that find it."""


def train_shrunk(
    cells: Rows, width: int, shape: tuple[int, int], restarts: int, iterations: int, seed: int
) -> tuple[list[Run], Shrinkage]:
    """The held-out cells shape no cluster, but they count in the means once the model is placed."""
    holdout = Holdout.of(cells, seed)
    biases = Biases.tuned(holdout, width)
    problem = ClusteringProblem.of(holdout.kept, width, whole=False, biases=biases)
    runs = train(problem, shape, restarts, iterations, seed)
    averaged, missed = Restarts.of(runs), biases.missed(holdout)
    trusted = trust(np.bincount(holdout.kept.columns)[holdout.columns])
    terms = [
        trusted * each.mean_terms(each.rows[holdout.rows], each.columns[holdout.columns])
        for each in (averaged, Restarts.of([best_of_runs(runs)]))
    ]
    weights = np.array([_weight(own, missed) for own in terms])
    interactions = np.pad(best_of_runs(runs).interactions, (0, 1))
    return runs, Shrinkage(averaged, biases.strengths, weights, interactions)


def _weight(terms: Doubles, residuals: Doubles) -> float:
    """By least squares."""
    if not terms.any():
        return UNTESTED_WEIGHT
    return float(np.clip(np.sum(terms * residuals) / np.sum(terms**2), 0, LARGEST_WEIGHT))
