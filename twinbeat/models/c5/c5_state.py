"""What a fit of C5 keeps, and what a placement adds."""

from typing import NamedTuple

from twinbeat.core.rows import Doubles, Offsets, Positions
from twinbeat.models.c5.cohorts import Cohorts
from twinbeat.models.c5.restarts import Assignments, Restarts
from twinbeat.models.c5.statistics import Blocks, Side


class Shrinkage(NamedTuple):
    """What only the shrunk form under squared error has."""

    restarts: Restarts
    strengths: Doubles
    """Of the user and the item biases."""
    weights: Doubles
    """Of the restarts' mean term, and of the best restart's when it stands alone."""
    interactions: Doubles
    """Of the best restart."""


class FittedC5(NamedTuple):
    user_clusters: Positions
    item_clusters: Positions
    block_means: Doubles
    objectives: list[list[float]]
    """After each sweep of each restart."""
    shrinkage: Shrinkage | None = None


class ColumnTerms(NamedTuple):
    """What the other members of the family need to know of the columns, beyond their means."""

    levels: Doubles
    terms: Doubles


class PlacedC5(NamedTuple):
    rows: Side
    columns: Side
    blocks: Blocks
    cohorts: Cohorts
    unseen_mean: float
    """Of an item with no cell."""
    item_counts: Offsets
    value_range: tuple[float, float]
    column_terms: ColumnTerms | None = None
    restart_columns: Assignments | None = None
    """Each item's cluster in each restart, the new items included."""
