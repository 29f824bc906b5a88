"""The `[analysis]` table of `twinbeat.toml`."""

from typing import Annotated

from pydantic import Field

from twinbeat.core.schema import Section
from twinbeat.sources.source_settings import Column, ColumnType, Source

Count = Annotated[int, Field(ge=1, le=256)]


class UserSource(Source):
    """A table of user attributes. What is left out is guessed."""

    name: str = "users"
    user: Column | None = None
    columns: dict[str, ColumnType] = {}


class Counts(Section):
    item_clusters: Count
    user_clusters: Count


class AnalysisSettings(Section):
    item_clusters: list[Count] = Field([3, 5, 10, 15, 20, 30], min_length=1, max_length=16)
    user_clusters: list[Count] = Field([2, 4, 8, 12, 16, 24], min_length=1, max_length=16)
    seeds: int = Field(8, ge=2, le=64)
    weekday: str | None = None
    """The catalogue column of release weekdays, or of episode dates."""
    users: UserSource | None = None
    chosen: Counts | None = None
    """Written by `analyse --use-choice`. `[models.c5]` overrides it."""
