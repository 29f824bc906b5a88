"""The training loop: compute the means, reassign the rows, reassign the columns, and again."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from twinbeat.core.grouping import transpose
from twinbeat.core.kernels import in_threads
from twinbeat.core.rows import UNKNOWN, Doubles, Mask, Positions, Rows
from twinbeat.models.c5.statistics import Blocks, Costs, Margins, Side, costs, margins, terms
from twinbeat.models.c5.tallies import move, pool, reassign, tally
from twinbeat.models.factorisation.biases import Biases
from twinbeat.models.factorisation.filled import Filled

SAME_OBJECTIVE = 1e-12
"""The relative difference that is only rounding."""
BLOCK_STRENGTH = 50.0
"""In a shrunk problem, each block has this many imaginary cells with no residual."""


class Axis(NamedTuple):
    """The matrix seen from one side, without the rows and columns that have no cell."""

    terms: Rows
    means: Doubles
    filled: Mask
    """Which of the original positions these are."""

    def spread(self, clusters: Positions) -> Positions:
        by_position = np.full(len(self.filled), UNKNOWN, np.int32)
        by_position[self.filled] = clusters
        return by_position


def axes_of(terms: Rows, across: Margins, down: Margins) -> tuple[Axis, Axis]:
    filled = Filled.of(terms, len(down.counts))
    by_row, has_row, has_column = filled
    by_column = transpose(by_row, filled.width)
    return (
        Axis(by_row, across.means[has_row], has_row),
        Axis(by_column, down.means[has_column], has_column),
    )


class Run(NamedTuple):
    """The best iterate of one restart. A row or column with no cell has the cluster UNKNOWN."""

    row_clusters: Positions
    column_clusters: Positions
    blocks: Blocks
    interactions: Doubles
    objectives: list[float]
    """The mean loss of the random start, and after each iteration."""


class Clustering:
    """One side's assignments during one restart, and its tallies by the other side's clusters."""

    def __init__(self, axis: Axis, clusters: Positions, n_clusters: int) -> None:
        self.axis, self.clusters, self.n_clusters = axis, clusters, n_clusters

    def face(self, other: "Clustering") -> None:
        self.tallies = np.zeros((len(self.clusters), 2 * other.n_clusters))
        tally(self.axis.terms, other.clusters, self.tallies)

    @property
    def side(self) -> Side:
        sizes = np.bincount(self.clusters, minlength=self.n_clusters).astype(np.float64)
        return Side(self.clusters, self.axis.means, sizes)

    def pooled(self) -> tuple[Doubles, Doubles, Doubles]:
        """Over the cells of each block: their number, their terms, and this side's means."""
        pooled = np.zeros((2, self.n_clusters, self.tallies.shape[1]))
        pool(self.tallies, self.clusters, self.axis.means, pooled)
        return pooled[0, :, ::2], pooled[0, :, 1::2], pooled[1, :, ::2]

    def sweep(self, prices: Costs, other: "Clustering") -> bool:
        """Put each member in its cheapest cluster. Tells whether any moved."""
        cheapest = np.empty_like(self.clusters)
        reassign(self.tallies, *prices, cheapest)
        return self.adopt(cheapest, other)

    def adopt(self, clusters: Positions, other: "Clustering") -> bool:
        before, self.clusters = self.clusters, clusters
        move(self.axis.terms, before, clusters, other.tallies)
        return not np.array_equal(before, clusters)


class Trainable(Protocol):
    """What the loop needs of a basis and a loss."""

    @property
    def rows(self) -> Axis: ...

    @property
    def columns(self) -> Axis: ...

    def measure(self, rows: Clustering, columns: Clustering) -> tuple[Blocks, Doubles, float]:
        """The blocks, their interactions and the mean loss."""

    def iterate(self, rows: Clustering, columns: Clustering, interactions: Doubles) -> bool:
        """Reassign the rows and then the columns, against the same means. Tells if any moved."""


@dataclass(frozen=True)
class ClusteringProblem:
    """A matrix made ready for C5 under squared error. Restarts share it, and never write to it."""

    rows: Axis
    columns: Axis
    mean: float
    whole: bool
    shrunk: bool
    plain_error: float
    """The sum of the squared residuals, which is the error with no interactions."""

    @staticmethod
    def of(
        cells: Rows, width: int, whole: bool, biases: Biases | None = None
    ) -> "ClusteringProblem":
        """With `biases`, which a whole matrix cannot have, the problem is the shrunk one."""
        across, down, mean = margins(cells, width, whole, biases)
        rows, columns = axes_of(terms(cells, across.means, down.means, mean, whole), across, down)
        error = np.square(rows.terms.values, dtype=np.float64).sum()
        if whole:
            height, width = len(rows.means), len(columns.means)
            error -= width * np.sum(rows.means**2) + height * np.sum((columns.means - mean) ** 2)
        return ClusteringProblem(rows, columns, mean, whole, biases is not None, float(error))

    def measure(self, rows: Clustering, columns: Clustering) -> tuple[Blocks, Doubles, float]:
        """The blocks, their interactions and the mean squared error, from the tallies alone."""
        counts, tallied, row_means = rows.pooled()
        if self.whole:
            blocks = Blocks(np.outer(rows.side.sizes, columns.side.sizes), tallied)
            residuals = blocks.counts * blocks.interactions
        else:
            column_means = columns.pooled()[2].T
            blocks = Blocks(counts, tallied + row_means + column_means - counts * self.mean)
            residuals = tallied
        interactions = residuals / (counts + BLOCK_STRENGTH) if self.shrunk else blocks.interactions
        change = np.sum(interactions * (blocks.counts * interactions - 2 * residuals))
        error = max(self.plain_error + change, 0) / max(blocks.counts.sum(), 1)
        return blocks, interactions, float(error)

    def iterate(self, rows: Clustering, columns: Clustering, interactions: Doubles) -> bool:
        moved = rows.sweep(costs(interactions, columns.side, self.mean, self.whole), columns)
        return moved | columns.sweep(costs(interactions.T, rows.side, self.mean, self.whole), rows)


def descend(problem: Trainable, rows: Clustering, columns: Clustering, iterations: int) -> Run:
    """Iterate until nothing moves or an objective comes round again.

    With missing cells the objective can rise and assignments can cycle, so the best is kept.
    """
    rows.face(columns)
    columns.face(rows)
    blocks, interactions, objective = problem.measure(rows, columns)
    objectives = [objective]
    best = rows.clusters, columns.clusters, blocks, interactions
    for _ in range(iterations):
        moved = problem.iterate(rows, columns, interactions)
        blocks, interactions, objective = problem.measure(rows, columns)
        if objective < min(objectives):
            best = rows.clusters, columns.clusters, blocks, interactions
        seen = any(abs(objective - old) <= SAME_OBJECTIVE * old for old in objectives)
        objectives.append(objective)
        if seen or not moved:
            break
    return Run(problem.rows.spread(best[0]), problem.columns.spread(best[1]), *best[2:], objectives)


def train(
    problem: Trainable, shape: tuple[int, int], restarts: int, iterations: int, seed: int
) -> list[Run]:
    """Every restart's result, for `shape` row and column clusters. Restarts run side by side."""
    return in_threads(partial(_restart, problem, shape, iterations, seed), range(restarts))


def _restart(
    problem: Trainable, shape: tuple[int, int], iterations: int, seed: int, number: int
) -> Run:
    random = np.random.default_rng([seed, number])
    rows, columns = (
        Clustering(axis, random.permutation(len(axis.means)).astype(np.int32) % count, count)
        for axis, count in zip((problem.rows, problem.columns), shape, strict=True)
    )
    return descend(problem, rows, columns, iterations)


def best_of_runs(runs: list[Run]) -> Run:
    return min(runs, key=lambda run: min(run.objectives))
