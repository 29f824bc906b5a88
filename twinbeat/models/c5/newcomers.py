"""Giving new items their means and clusters from their takers alone. All else stands still."""

from dataclasses import replace

import numpy as np

from twinbeat.core.rows import UNKNOWN, Doubles, Positions, Rows, grown
from twinbeat.models.c5.c5_state import PlacedC5, Shrinkage
from twinbeat.models.c5.placement import Placement
from twinbeat.models.c5.statistics import Side, ratio
from twinbeat.models.factorisation.biases import sum_rows


def with_members(
    side: Side, members: Positions, clusters: Positions, means: Doubles, mean: float
) -> Side:
    """Any other that is new is transitional, and has the `mean`."""
    size, transitional = max(len(side.means), members.max(initial=-1) + 1), len(side.sizes) - 1
    side = Side(grown(side.clusters, size, transitional), grown(side.means, size, mean), side.sizes)
    side.clusters[members], side.means[members] = clusters, means
    return side


def with_items(
    placed: PlacedC5,
    state: Placement,
    shrinkage: Shrinkage | None,
    items: Positions,
    takers: Rows,
    min_cells: int,
) -> PlacedC5:
    """`takers` has a row for each of the items, which have no cluster yet."""
    means, transitional = _means(placed, state, shrinkage, takers), len(state.columns.sizes) - 1
    waiting = Side(np.full_like(items, transitional), means, state.columns.sizes)
    view = replace(state, columns=waiting).transposed
    clusters = view.best_clusters(takers, means, min_cells)
    view = replace(view, rows=view.rows._replace(clusters=clusters))
    columns = with_members(placed.columns, items, clusters, means, placed.unseen_mean)
    size = len(columns.means)
    counts, assignments = grown(placed.item_counts, size, 0), placed.restart_columns
    counts[items] = takers.lengths
    if shrinkage and assignments is not None:
        assignments, unknown = grown(assignments, size, transitional), np.full_like(items, UNKNOWN)
        restarts = shrinkage.restarts.transposed
        assignments[items] = restarts.assignments(unknown, takers, means, view, min_cells)
    cohorts = placed.cohorts.joined_by(items, view, takers, columns.clusters)
    return placed._replace(
        columns=columns, cohorts=cohorts, item_counts=counts, restart_columns=assignments
    )


def _means(
    placed: PlacedC5, state: Placement, shrinkage: Shrinkage | None, takers: Rows
) -> Doubles:
    mean = state.blocks.mean
    if shrinkage:
        gaps = sum_rows(takers, takers.values - state.rows.means[takers.columns])
        strength = shrinkage.strengths[1]
        return np.asarray(
            mean + (gaps + strength * (placed.unseen_mean - mean)) / (takers.lengths + strength)
        )
    cells = np.full(takers.height, state.rows.sizes.sum()) if state.whole else takers.lengths
    return ratio(sum_rows(takers, takers.values), cells, mean)
