"""A placed C5 and its data, as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from twinbeat.core.rows import Floats
from twinbeat.data.dataset import Dataset
from twinbeat.models.c5.c5 import C5
from twinbeat.models.c5.cohorts import profiles_of

Role: TypeAlias = Literal["user", "item"]
OTHER: dict[Role, Role] = {"item": "user", "user": "item"}
VOLUME_NAMES: dict[Role, str] = {"item": "popularity", "user": "activity"}


@dataclass(frozen=True)
class Clustered:
    data: Dataset
    model: C5
    user_ids: pl.Series
    item_ids: pl.Series

    def count(self, role: Role) -> int:
        settings = self.model.settings
        return settings.user_clusters if role == "user" else settings.item_clusters

    @cached_property
    def cells(self) -> pl.DataFrame:
        """Columns: user, item, value, volume, user_cluster, item_cluster.

        A cell's volume is its count, or 1 for a click or a rating.
        """
        cells = self.data.cells
        values = cells.values.astype(np.float64)
        volumes = np.expm1(values) if self.data.kind == "counts" else np.ones_like(values)
        return pl.DataFrame(
            {"user": cells.owners, "item": cells.columns, "value": values, "volume": volumes}
        ).with_columns(
            user_cluster=self._clusters("user").gather(cells.owners),
            item_cluster=self._clusters("item").gather(cells.columns),
        )

    @cached_property
    def everyone(self) -> dict[Role, pl.DataFrame]:
        """A row for each position: position, id, name, cluster (or null), cells, volume."""
        titles = self.data.catalogue.column("title", self.data.n_items)
        return {
            "user": self._side("user", self.user_ids, self.user_ids),
            "item": self._side("item", self.item_ids, titles.fill_null(self.item_ids)),
        }

    def members(self, role: Role) -> pl.DataFrame:
        return self.everyone[role].drop_nulls("cluster")

    def mixes(self, role: Role) -> pl.DataFrame:
        """The cells of the members, each with its `share` of its member's volume."""
        share = pl.col("volume") / pl.col("volume").sum().over(role)
        return self.cells.drop_nulls(f"{role}_cluster").with_columns(share=share.fill_nan(0))

    def profiles(self, role: Role) -> Floats:
        if role == "item":
            return self.model.placed.cohorts.profiles
        return profiles_of(self.model.placement, self.data.cells)

    def _clusters(self, role: Role) -> pl.Series:
        side = self.model.placement.rows if role == "user" else self.model.placement.columns
        return pl.Series(side.clusters, dtype=pl.Int32).replace(self.count(role), None)

    def _side(self, role: Role, ids: pl.Series, names: pl.Series) -> pl.DataFrame:
        owners = self.cells[role].to_numpy()
        return pl.DataFrame(
            {
                "position": np.arange(len(ids), dtype=np.int32),
                "id": ids,
                "name": names,
                "cluster": self._clusters(role),
                "cells": np.bincount(owners, minlength=len(ids)),
                "volume": np.bincount(owners, self.cells["volume"].to_numpy(), len(ids)).round(2),
            }
        )
