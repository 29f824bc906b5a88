"""Up to format 3, item vectors were a table with a row for every position, and a faiss index.

They are read as tables without an index. The next placement makes one, if they are many.
"""

import numpy as np

from twinbeat.core.bitmaps import packed
from twinbeat.core.rows import look_up
from twinbeat.core.state import Flat, flatten
from twinbeat.models.vectors.index import Index
from twinbeat.models.vectors.table import Table
from twinbeat.models.vectors.tiers import FittedTier, PlacedTier, findable_in


def with_fitted_table(flat: Flat) -> Flat:
    if "tier.present" not in flat:
        return flat
    vectors = flat["tier.vectors"]
    return _with_tier(flat, FittedTier.of(vectors, exact_up_to=len(vectors), seed=0))


def with_placed_table(flat: Flat) -> Flat:
    if "tier.fitted_live" not in flat:
        return flat
    items, vectors = flat["tier.items"], flat["tier.vectors"]
    size = max(len(flat["tier.fitted_live"]), len(flat["tier.slots"]))
    eligible = look_up(flat["tier.fitted_live"], np.arange(size), False)
    eligible[items] = flat["tier.live"]
    settled = Table.of(items, vectors, np.arange(len(items)), Index.none(vectors.shape[1]))
    tables = settled, settled.emptied()
    return _with_tier(flat, PlacedTier(*tables, findable_in(tables, packed(eligible))))


def _with_tier(flat: Flat, tier: FittedTier | PlacedTier) -> Flat:
    others = {name: part for name, part in flat.items() if not name.startswith("tier.")}
    return others | flatten(tier, "tier")
