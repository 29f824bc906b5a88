"""The generated log that the contract suite runs on."""

from datetime import UTC, datetime
from functools import cache

import numpy as np
import polars as pl

from twinbeat.core.bundles import digest_of
from twinbeat.core.state import flatten
from twinbeat.data.kinds import Kind
from twinbeat.demo.marketplace import generate
from twinbeat.pipeline.in_memory import fit
from twinbeat.pipeline.registry import Choice
from twinbeat.ranking.recommender import Recommender

END = datetime(2024, 6, 30, tzinfo=UTC)


def generated(events: int, users: int, items: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Events with values from 1 to 5, and items that never expire."""
    market = generate(events=events, users=users, items=items, end=END)
    values = np.random.default_rng(0).integers(1, 6, len(market.events))
    return market.events.with_columns(value=values), market.items.drop("expires")


EVENTS, ITEMS = generated(events=4000, users=150, items=200)
USER, ITEM = (str(EVENTS[column].mode().sort()[0]) for column in ("user", "item"))


@cache
def fitted(model: Choice, kind: Kind = "ratings") -> Recommender:
    return fit(model, EVENTS, ITEMS, kind)


def digests(state: object) -> dict[str, str]:
    return {name: digest_of(part) for name, part in flatten(state).items()}
