"""A clustering held against the cells of the moment, and how newcomers join it without a refit.

Each side has one more cluster than was trained, the last. It is transitional: its members count in
every mean, but it has no interactions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from twinbeat.core.rows import Doubles, Positions, Rows, look_up
from twinbeat.models.c5.statistics import Blocks, Costs, Margins, Side, costs, margins, terms
from twinbeat.models.factorisation.biases import Biases

ROUNDS = 3
"""A newcomer's cells count once its neighbours have joined, so joining goes round a few times."""


def tally_table(cells: Rows, columns: Side) -> Doubles:
    """For each row and column cluster, the number of cells and their sum."""
    shape = cells.height, len(columns.sizes)
    slots = np.repeat(np.arange(shape[0]) * shape[1], cells.lengths)
    slots += columns.clusters.take(cells.columns)
    totals = [np.bincount(slots, weights, shape[0] * shape[1]) for weights in (None, cells.values)]
    return np.stack(totals, axis=-1, dtype=np.float64).reshape(*shape, 2)


@dataclass(frozen=True)
class Placement:
    rows: Side
    columns: Side
    blocks: Blocks
    whole: bool
    learned: Doubles | None = None
    """Interactions that stay as they were fitted, in place of those that the blocks give."""

    @property
    def transposed(self) -> "Placement":
        blocks = Blocks(self.blocks.counts.T, self.blocks.sums.T)
        learned = None if self.learned is None else self.learned.T
        return Placement(self.columns, self.rows, blocks, self.whole, learned)

    @cached_property
    def interactions(self) -> Doubles:
        if self.learned is not None:
            return self.learned
        return np.pad(self.blocks.interactions[:-1, :-1], (0, 1))

    @cached_property
    def _costs(self) -> Costs:
        return costs(self.interactions, self.columns, self.blocks.mean, self.whole)

    def best_clusters(self, cells: Rows, means: Doubles, min_cells: int) -> Positions:
        """Each row's cluster of least error, given `min_cells` cells in clustered columns."""
        mean = self.blocks.mean
        cells = cells.where((cells.columns >= 0) & (cells.columns < len(self.columns.means)))
        tallies = tally_table(
            terms(cells, means, self.columns.means, mean, self.whole), self.columns
        )
        weights, offsets = self._costs
        errors = np.einsum("us,gs->ug", tallies.reshape(-1, weights.shape[1]), weights) + offsets
        errors[:, self.rows.sizes == 0] = np.inf
        ready = tallies[:, :-1, 0].sum(axis=1) >= min_cells
        return np.where(ready, errors[:, :-1].argmin(axis=1), len(offsets) - 1).astype(np.int32)


def place(
    cells: tuple[Rows, Rows],
    clusters: tuple[Positions, Positions],
    shape: tuple[int, int],
    whole: bool,
    min_cells: int,
    biases: Biases | None,
    learned: Doubles | None,
    choose: Callable[[Placement, Rows, Rows], Positions] | None = None,
) -> Placement:
    """Bring the means up to date, and give a cluster to each newcomer that has enough cells.

    `cells` is the matrix and its transpose. In `clusters` a newcomer is negative, or past the end.
    The published form has neither `biases` nor `learned` interactions. Other members of the family
    `choose` clusters their own way, from the placement, the newcomers' cells and the columns'.
    """
    *totals, _ = margins(cells[0], cells[1].height, whole, biases)
    current = [_carried_over(*each) for each in zip(clusters, totals, shape, strict=True)]

    def measure() -> Placement:
        rows, columns = (_side(*each) for each in zip(current, totals, shape, strict=True))
        return Placement(rows, columns, _blocks(cells[0], rows, columns, whole), whole, learned)

    placement = measure()
    for axis in (0, 1) * ROUNDS:
        counts, means = totals[axis]
        waiting = np.flatnonzero((current[axis] == shape[axis]) & (counts >= min_cells))
        if not len(waiting):
            continue
        view, theirs = placement.transposed if axis else placement, cells[axis].take(waiting)
        if choose:
            chosen = choose(view, theirs, cells[1 - axis])
        else:
            chosen = view.best_clusters(theirs, means[waiting], min_cells)
        if (chosen != shape[axis]).any():
            current[axis][waiting] = chosen
            placement = measure()
    return placement


def _carried_over(clusters: Positions, totals: Margins, transitional: int) -> Positions:
    clusters = look_up(clusters, np.arange(len(totals.counts)), transitional)
    return np.where((clusters >= 0) & (totals.counts > 0), clusters, transitional)


def _side(clusters: Positions, totals: Margins, n_clusters: int) -> Side:
    sizes = np.bincount(clusters[totals.counts > 0], minlength=n_clusters + 1)
    return Side(clusters, totals.means, sizes.astype(np.float64))


def _blocks(cells: Rows, rows: Side, columns: Side, whole: bool) -> Blocks:
    shape = len(rows.sizes), len(columns.sizes)
    slots = np.repeat(rows.clusters.astype(np.intp) * shape[1], cells.lengths)
    slots += columns.clusters.take(cells.columns)

    def total(weights: np.ndarray | None) -> Doubles:
        return np.bincount(slots, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)

    return Blocks(
        np.outer(rows.sizes, columns.sizes) if whole else total(None), total(cells.values)
    )
