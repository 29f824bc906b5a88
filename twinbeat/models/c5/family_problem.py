"""Any member of the family, made ready for the training loop."""

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from twinbeat.core.rows import Doubles, Rows
from twinbeat.models.c5.family import Levels, Member
from twinbeat.models.c5.reassignment import Axis, Clustering, axes_of
from twinbeat.models.c5.statistics import Blocks, margins


@dataclass(frozen=True)
class FamilyProblem:
    """Its terms are the cells' values, so its tallies are the intersections M[u, h] and M[g, v]."""

    rows: Axis
    columns: Axis
    member: Member
    whole: bool
    fixed_cost: float
    """The part of the cost that no prediction changes."""

    @staticmethod
    def of(cells: Rows, width: int, whole: bool, member: Member) -> "FamilyProblem":
        values = cells.values.astype(np.float64)
        fixed = xlogy(values, values) - values if member.multiplies else values**2 / 2
        across, down, _ = margins(cells, width, whole)
        return FamilyProblem(*axes_of(cells, across, down), member, whole, float(fixed.sum()))

    def measure(self, rows: Clustering, columns: Clustering) -> tuple[Blocks, Doubles, float]:
        """The blocks, their terms and the mean loss."""
        blocks, levels, row_terms, column_terms = self._fit(rows, columns)
        costs = levels.costs(rows.axis.terms, row_terms, column_terms, columns.side, self.whole)
        loss = max(costs[np.arange(len(costs)), rows.clusters].sum() + self.fixed_cost, 0)
        loss *= (1 if self.member.multiplies else 2) / max(blocks.counts.sum(), 1)
        return blocks, levels.block_terms[:-1, :-1], float(loss)

    def iterate(self, rows: Clustering, columns: Clustering, interactions: Doubles) -> bool:
        _, levels, *terms = self._fit(rows, columns)
        moved = False
        for side, other in (rows, columns), (columns, rows):
            costs = levels.costs(side.axis.terms, terms[0], terms[1], other.side, self.whole)
            moved |= side.adopt(costs.argmin(axis=1).astype(np.int32), other)
            levels, terms = levels.transposed, terms[::-1]
        return moved

    def _fit(
        self, rows: Clustering, columns: Clustering
    ) -> tuple[Blocks, Levels, Doubles, Doubles]:
        counts, sums, _ = rows.pooled()
        blocks = Blocks(
            np.outer(rows.side.sizes, columns.side.sizes) if self.whole else counts, sums
        )
        levels = Levels.of(self.member, Blocks(*(np.pad(table, (0, 1)) for table in blocks)))
        row_terms = levels.row_terms(self._parts(rows, columns), rows.clusters)
        column_terms = levels.transposed.row_terms(self._parts(columns, rows), columns.clusters)
        return blocks, levels, row_terms, column_terms

    def _parts(self, side: Clustering, other: Clustering) -> Blocks:
        tallies = np.pad(side.tallies, ((0, 0), (0, 2)))
        if self.whole:
            tallies[:, :-2:2] = other.side.sizes
        return Blocks(tallies[:, ::2], tallies[:, 1::2])
