"""The restarts, used together.

On sparse data each restart fits its own share of the noise. The mean of their block terms keeps
what they agree on, and costs one look-up for each.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Doubles, Offsets, Positions, Rows, look_up
from twinbeat.models.c5.placement import Placement

if TYPE_CHECKING:
    from twinbeat.models.c5.reassignment import Run

Assignments = NDArray[np.int16]
"""A line for each row or column, with its cluster in each restart."""
HALF_TRUSTED = 20


def trust(counts: Offsets) -> Doubles:
    """The share of a block's term that a column gets. One with few cells may be in any cluster."""
    return counts / (counts + HALF_TRUSTED)


class Restarts(NamedTuple):
    rows: Assignments
    columns: Assignments
    interactions: Doubles
    """For each restart. The last row and column, the transitional clusters', are zero."""

    @staticmethod
    def of(runs: list[Run]) -> Restarts:
        rows = np.stack([run.row_clusters for run in runs], axis=1, dtype=np.int16)
        columns = np.stack([run.column_clusters for run in runs], axis=1, dtype=np.int16)
        interactions = np.stack([np.pad(run.interactions, (0, 1)) for run in runs])
        rows[rows < 0], columns[columns < 0] = runs[0].interactions.shape
        return Restarts(rows, columns, interactions)

    @property
    def transposed(self) -> Restarts:
        return Restarts(self.columns, self.rows, self.interactions.swapaxes(1, 2))

    def assignments(
        self, rows: Positions, cells: Rows, means: Doubles, placement: Placement, min_cells: int
    ) -> Assignments:
        """These rows' fitted clusters or, for a newcomer, those that suit its cells and mean."""
        restarts, *shape = self.interactions.shape
        assignments = look_up(self.rows, rows, shape[0] - 1)
        waiting = np.flatnonzero((assignments[:, 0] == shape[0] - 1) & (cells.lengths >= min_cells))
        if not len(waiting):
            return assignments
        cells, means = cells.take(waiting), means[waiting]
        # Only the columns that these rows have, so that the work does not grow with the others.
        cells = cells.where((cells.columns >= 0) & (cells.columns < len(placement.columns.means)))
        used, places = np.unique(cells.columns, return_inverse=True)
        cells = cells._replace(columns=places.astype(np.int32))
        others = look_up(self.columns, used, shape[1] - 1)
        columns = placement.columns._replace(means=placement.columns.means[used])
        for restart in range(restarts):
            member = replace(
                placement,
                rows=placement.rows._replace(sizes=np.ones(shape[0])),
                columns=columns._replace(clusters=others[:, restart].astype(np.int32)),
                learned=self.interactions[restart],
            )
            assignments[waiting, restart] = member.best_clusters(cells, means, min_cells)
        return assignments

    def mean_terms(self, rows: Assignments, columns: Assignments) -> Doubles:
        """For each pair, the mean over the restarts of its block's term."""
        terms = self.interactions[np.arange(len(self.interactions)), rows, columns]
        means: Doubles = terms.mean(axis=1)
        return means
