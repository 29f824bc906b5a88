"""The catalogue with its past versions, by item position."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from twinbeat.core.rows import Mask, Offsets

VERSIONS = pl.Schema(
    {
        "item": pl.Int32,
        "valid_from": pl.Float64,
        "listed": pl.Boolean,
        "title": pl.String,
        "created": pl.Float64,
        "expires": pl.Float64,
    }
)
"""One row for each state that an item has had, oldest first.

`valid_from` is on the clock of the events: the time of the newest event stored when the state was
read, or minus infinity. `listed` is false while the item is withdrawn, sold or filtered out.
`created` and `expires` are seconds since 1970, or null.
"""


@dataclass(frozen=True)
class Catalogue:
    versions: pl.DataFrame
    attributes: pl.DataFrame
    """The user's own columns, typed, row for row with `versions`. It may have no columns."""
    column_types: dict[str, str]
    """How each attribute is meant: "text", "category", "tags", "number" and so on."""
    has_source: bool = False
    """False if there is no catalogue as such, though posts may have described some items."""

    @staticmethod
    def empty() -> "Catalogue":
        return Catalogue(VERSIONS.to_frame(), pl.DataFrame(), {})

    def as_of(self, time: float) -> "Catalogue":
        return self._keeping(self.versions["valid_from"] <= time)

    def with_arrivals_after(self, time: float) -> "Catalogue":
        """As of `time`, and each item listed later as it was at first."""
        first = self.versions["item"].is_first_distinct()
        return self._keeping((self.versions["valid_from"] <= time) | first)

    def without_dead(self, time: float, taken: Mask) -> "Catalogue":
        """Without the items that have not been on offer since `time`, unless they are `taken`."""
        current = self.current
        withdrawn = ~current["listed"] & (current["valid_from"] < time)
        closed = withdrawn | (current["expires"] < time).fill_null(False)
        alive = taken.copy()
        alive[current["item"].filter(~closed).to_numpy()] = True
        return self._keeping(pl.Series(alive[self.versions["item"].to_numpy()]))

    def _keeping(self, known: pl.Series) -> "Catalogue":
        attributes = self.attributes.filter(known) if self.attributes.width else self.attributes
        return replace(self, versions=self.versions.filter(known), attributes=attributes)

    @cached_property
    def current(self) -> pl.DataFrame:
        """Each item's newest version, with its `row` in `versions` and `attributes`."""
        return self.versions.with_row_index("row").filter(pl.col("item").is_last_distinct())

    def current_attributes(self) -> pl.DataFrame:
        """Row for row with `current`."""
        return self.attributes.select(pl.all().gather(self.current["row"]))

    def rows(self, n_items: int) -> pl.Series:
        """The row of each position's newest version; null for an item known only from events."""
        missing = pl.Series("row", dtype=pl.UInt32).extend_constant(None, n_items)
        return missing.scatter(self.current["item"], self.current["row"])

    def features(self, n_items: int, names: list[str] | None = None) -> pl.DataFrame:
        """The current attributes, one row for each position."""
        chosen = self.attributes if names is None else self.attributes.select(names)
        return chosen.select(pl.all().gather(self.rows(n_items)))

    def column(self, name: str, n_items: int) -> pl.Series:
        """A column of the current versions, one entry for each position."""
        return self.versions[name].gather(self.rows(n_items))

    def version_counts(self, n_items: int) -> Offsets:
        return np.bincount(self.versions["item"].to_numpy(), minlength=n_items)

    def holds(self, n_items: int) -> Mask:
        return np.array(self.rows(n_items).is_not_null())
