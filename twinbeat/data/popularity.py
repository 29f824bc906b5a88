"""How popular each item is now. It orders the fillers of every list."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import Field

from twinbeat.core.rows import Floats
from twinbeat.core.schema import Section

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset


class PopularSettings(Section):
    half_weight_days: float = Field(14, gt=0)


def popularity(data: Dataset, settings: PopularSettings) -> Floats:
    """Σ approval / (1 + age / half_weight_days) over an item's takers, scaled to within ±1.

    A visitor counts once, however often they took it; one who disliked or rejected it counts
    against it. The weight falls slowly enough that a log spanning decades still orders its items.
    """
    takers, bars = data.takers, data.bars
    items, approval = np.append(takers.items, bars.item), np.append(takers.approval, bars.weight)
    ages = np.concatenate([takers.ages, data.standards.clock.ages_of(bars.time)])
    sums = np.bincount(items, approval / (1 + ages / settings.half_weight_days), data.n_items)
    return (sums / (np.abs(sums).max(initial=0) or 1)).astype(np.float32)
