"""The co-clustering family (Banerjee et al., JMLR 2007): three bases, each under two losses.

    C2 = M[g, h]
    C5 = M[g, h] + M[u] + M[v] - M[g] - M[h]
    C6 = M[u, h] + M[g, v] - M[g, h]

Under I-divergence sums become products. So the formulas are worked in *levels*, which are means or
their logarithms, and each is a row's term plus a column's term plus a block's term.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Doubles, Positions, Rows, look_up
from twinbeat.models.c5.placement import tally_table
from twinbeat.models.c5.statistics import Blocks, Side

Basis = Literal["C2", "C5", "C6"]
Loss = Literal["squared", "i-divergence"]
SHRUNK_STRENGTH = 5.0
SMOOTHING = 0.01
"""The strength that keeps an unshrunk mean above 0, where it has no logarithm."""
SMALLEST_MEAN = 1e-30


class Member(NamedTuple):
    basis: Basis
    loss: Loss
    shrunk: bool

    @property
    def multiplies(self) -> bool:
        return self.loss == "i-divergence"

    @property
    def classic(self) -> bool:
        """C5 under squared error, whose costs follow from tallies with no pass over the cells."""
        return self.basis == "C5" and not self.multiplies

    @property
    def averages_restarts(self) -> bool:
        """Whether it predicts with the mean over all its restarts."""
        return self.classic and self.shrunk

    def check(self, cells: Rows) -> None:
        if self.multiplies and (least := cells.values.min(initial=0)) < 0:
            raise SettingsError(
                f"I-divergence needs values of 0 or more, but the data has {least:g}. "
                'Set loss = "squared" for the model c5, or shift the values.'
            )

    def level(self, means: Doubles) -> Doubles:
        return np.log(np.maximum(means, SMALLEST_MEAN)) if self.multiplies else means

    def value(self, levels: Doubles) -> Doubles:
        return np.exp(levels) if self.multiplies else levels

    def smoothed(self, counts: Doubles, sums: Doubles, prior: Doubles) -> Doubles:
        """The level of each mean, with some imaginary cells at the level `prior` mixed in."""
        strength = SHRUNK_STRENGTH if self.shrunk else SMOOTHING * self.multiplies
        means = (sums + strength * self.value(prior)) / (np.maximum(counts, 1) + strength)
        return np.where(counts > 0, self.level(means), prior)

    def factors(self, own: Doubles, other: Doubles) -> list[tuple[Doubles, Doubles]]:
        """Pairs whose products add up to ψ(own + other).

        A cell z predicted at the level x costs ψ(x) - z·x, plus a part that depends on z alone:
        ψ(x) = x² / 2 gives half the squared error, and ψ(x) = exp(x) the I-divergence.
        """
        if self.multiplies:
            return [(np.exp(own), np.exp(other))]
        return [(own**2 / 2, np.ones_like(other)), (own, other), (np.ones_like(own), other**2 / 2)]


def intersections(cells: Rows, columns: Side, whole: bool) -> Blocks:
    """Each row's cells by column cluster. A column that is not known yet is transitional."""
    numbers = np.arange(len(columns.sizes), dtype=np.int32)
    by_cluster = cells._replace(columns=look_up(columns.clusters, cells.columns, numbers[-1]))
    counts, sums = np.moveaxis(tally_table(by_cluster, columns._replace(clusters=numbers)), -1, 0)
    return Blocks(np.outer(cells.lengths > 0, columns.sizes) if whole else counts, sums)


@dataclass(frozen=True)
class Levels:
    """Of the whole matrix, the clusters and the blocks. The last clusters are transitional."""

    member: Member
    overall: Doubles
    rows: Doubles
    columns: Doubles
    blocks: Doubles

    @staticmethod
    def of(member: Member, blocks: Blocks) -> "Levels":
        """An empty block, like a transitional one, falls back on M[g] + M[h] - M."""
        counts, sums = blocks
        overall = member.level(np.array(blocks.mean))
        rows, columns = (member.smoothed(counts.sum(a), sums.sum(a), overall) for a in (1, 0))
        rows[-1] = columns[-1] = overall
        prior = rows[:, None] + columns - overall
        levels = member.smoothed(np.pad(counts[:-1, :-1], (0, 1)), sums, prior)
        return Levels(member, overall, rows, columns, levels)

    @property
    def transposed(self) -> "Levels":
        return Levels(self.member, self.overall, self.columns, self.rows, self.blocks.T)

    @property
    def block_terms(self) -> Doubles:
        match self.member.basis:
            case "C2":
                return self.blocks
            case "C5":
                return self.blocks - self.rows[:, None] - self.columns
            case "C6":
                return -self.blocks

    def own(self, parts: Blocks) -> Doubles:
        """M[u], for each row of these intersections."""
        return self.member.smoothed(parts.counts.sum(axis=1), parts.sums.sum(axis=1), self.overall)

    def row_terms(self, parts: Blocks, clusters: Positions) -> Doubles:
        """For each row and column cluster. M[u, h] falls back on M[g, h] + M[u] - M[g]."""
        own = self.own(parts)
        if self.member.basis == "C6":
            prior = self.blocks[clusters] + (own - self.rows[clusters])[:, None]
            return self.member.smoothed(*parts, prior)
        return np.broadcast_to(own[:, None] * (self.member.basis == "C5"), parts.sums.shape)

    def costs(
        self, cells: Rows, row_terms: Doubles, column_terms: Doubles, columns: Side, whole: bool
    ) -> Doubles:
        """Σ ψ(x) - z·x over each row's cells, were it in each cluster while the terms stay put.

        Transitional columns favour no cluster, and are left out.
        """
        from scipy.sparse import csr_array

        clusters, shape = columns.clusters, (cells.height, len(columns.clusters))
        slots = cells.owners, clusters.take(cells.columns)
        clustered = (clusters < len(self.columns) - 1)[:, None]
        rest = (column_terms + self.block_terms.T[clusters])[:, :-1]

        def over_cells(weights: Doubles, table: Doubles) -> Doubles:
            return np.asarray(csr_array((weights, cells.columns, cells.starts), shape) @ table)

        values = cells.values.astype(np.float64)
        costs = -over_cells(values, rest * clustered)
        costs -= over_cells(values * row_terms[slots], clustered.astype(np.float64))
        for own, other in self.member.factors(row_terms, rest):
            if whole:
                totals = np.zeros((len(self.columns), other.shape[1]))
                np.add.at(totals, clusters, other * clustered)
                costs += np.einsum("uh,hg->ug", own, totals)
            else:
                costs += over_cells(own[slots], other * clustered)
        return costs
