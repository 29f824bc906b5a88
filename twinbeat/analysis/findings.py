"""What an analysis finds. `Analysis` may go anywhere; the rest of `Findings` names users."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl
from pydantic import BaseModel

from twinbeat.core.rows import Doubles
from twinbeat.data.kinds import Kind
from twinbeat.pipeline.analysis_settings import Counts

Records: TypeAlias = list[dict[str, Any]]
Form = Literal["value", "word", "range", "place", "taste"]
BIASES = "biases alone"


class Comparison(BaseModel):
    """Held-out mean absolute errors, in model units."""

    cells: Records
    best: Counts
    best_mae: float
    worst_mae: float
    yardsticks: dict[str, float]
    """Biases alone, and svd where it can be fitted."""
    held_out_cells: int


class Cohort(BaseModel):
    item: str
    volume: float
    cluster: int | None = None
    """None while the item has too few cells for one."""
    size: int = 0
    neighbours: Records = []
    mix: Records = []
    """By user cluster."""
    week: Records = []
    crowding: Records = []


class Trait(BaseModel):
    """Something that holds for a cluster's members more often than chance would have it."""

    cluster: int
    column: str
    form: Form
    label: str
    share: float
    share_overall: float

    @property
    def strength(self) -> float:
        """0 if it is as common in the cluster as anywhere, and 1 if it holds for every member."""
        return (self.share - self.share_overall) / (1 - self.share_overall)

    @property
    def defining(self) -> bool:
        return self.strength >= 0.5


class Analysis(BaseModel):
    """It holds no user ids."""

    analysed_at: datetime
    kind: Kind
    version: str | None
    """Of the c5 that is described; None for one fitted in memory."""
    counts: Counts
    users: int
    items: int
    cells: int
    unclustered: dict[str, int]
    block_means: list[list[float | None]]
    item_clusters: Records
    user_clusters: Records
    stability: dict[str, float | None]
    """By side, the mean adjusted Rand index between fits from different seeds."""
    traits: dict[str, list[Trait]]
    """By side. Empty if there is too little data."""
    tracks: Records
    release_days: Records
    cohort: Cohort | None
    sweep: Comparison | None = None
    notes: list[str] = []


class HeatMap(NamedTuple):
    """Users down and items across. Each side's edges bound its clusters, in members."""

    values: Doubles
    user_edges: list[int]
    item_edges: list[int]


@dataclass(frozen=True)
class Findings:
    analysis: Analysis
    matrix: HeatMap
    tables: dict[str, pl.DataFrame]
    """By file name."""
