"""The compiled steps of a sweep.

`tallies[u]` holds, for each cluster of the other side in turn, the number of cells that u has in
it and the sum of their terms. It is all that a sweep needs to know of u, and only changes when a
neighbour of u moves, so late sweeps touch few cells.
"""

import numpy as np

from twinbeat.core.kernels import kernel, vector_kernel
from twinbeat.core.rows import Doubles, Positions, Rows

# Indices are made unsigned, which spares numba's check for a negative one in the inner loops.


@kernel
def tally(cells: Rows, column_clusters: Positions, tallies: Doubles) -> None:
    """tallies[u, 2h : 2h + 2] += (1, term), for each cell of row u whose column is in h."""
    starts, columns, terms = cells
    for row in range(len(starts) - 1):
        for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot = 2 * column_clusters[np.uint32(columns[cell])]
            tallies[row, np.uint32(slot)] += 1.0
            tallies[row, np.uint32(slot + 1)] += terms[cell]


@kernel
def move(cells: Rows, before: Positions, after: Positions, column_tallies: Doubles) -> None:
    """In the columns' tallies, carry the cells of each row that moved over to its new cluster."""
    starts, columns, terms = cells
    for row in range(len(before)):
        if before[row] != after[row]:
            old, new, one = np.uint64(2 * before[row]), np.uint64(2 * after[row]), np.uint64(1)
            for cell in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                column, term = np.uint32(columns[cell]), terms[cell]
                column_tallies[column, old] -= 1.0
                column_tallies[column, old + one] -= term
                column_tallies[column, new] += 1.0
                column_tallies[column, new + one] += term


@vector_kernel
def reassign(tallies: Doubles, weights: Doubles, offsets: Doubles, clusters: Positions) -> None:
    """clusters[u] = the first g with the least weights[g] @ tallies[u] + offsets[g]."""
    for row in range(len(tallies)):
        best, least = 0, np.inf
        for cluster in range(len(weights)):
            cost = offsets[cluster]
            for slot in range(tallies.shape[1]):
                cost += weights[cluster, slot] * tallies[row, slot]
            if cost < least:
                best, least = cluster, cost
        clusters[row] = best


@vector_kernel
def pool(tallies: Doubles, clusters: Positions, means: Doubles, pooled: Doubles) -> None:
    """pooled[0, g] += tallies[u] and pooled[1, g] += means[u] * tallies[u], for each u in g."""
    for row in range(len(tallies)):
        cluster, mean = np.uint32(clusters[row]), means[row]
        for slot in range(tallies.shape[1]):
            pooled[0, cluster, slot] += tallies[row, slot]
            pooled[1, cluster, slot] += mean * tallies[row, slot]
