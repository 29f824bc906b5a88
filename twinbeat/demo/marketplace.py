"""A generated second-hand marketplace, at any size.

Ads live for a few weeks. A visitor comes with a kind of thing in mind, mostly in one colour and
near home, looks at ads that are up at that moment, and sometimes moves on to a companion kind.
"""

from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
import polars as pl

from twinbeat.core.rows import Doubles, Offsets
from twinbeat.data.clock import SECONDS_A_DAY

# Kind, category, usual price. Neighbours 0 and 1, 2 and 3 and so on are companions.
KINDS = [
    ("chair", "furniture", 40), ("table", "furniture", 120),
    ("sofa", "furniture", 250), ("lamp", "home", 25),
    ("bicycle", "sport", 180), ("helmet", "sport", 20),
    ("guitar", "music", 220), ("amplifier", "music", 140),
    ("jacket", "clothes", 35), ("boots", "clothes", 45),
    ("pushchair", "baby", 90), ("cot", "baby", 60),
]  # fmt: skip
CITIES = [
    ("Paris", 48.857, 2.352), ("Lyon", 45.764, 4.836), ("Marseille", 43.296, 5.370),
    ("Lille", 50.629, 3.057), ("Nantes", 47.218, -1.554),
]  # fmt: skip
COLOURS = ["blue", "red", "green", "black", "white"]
STYLES = ["vintage", "modern", "sturdy", "compact", "classic", "restored", "light", "handmade"]
SPAN = 90 * SECONDS_A_DAY
LIFETIME = 40 * SECONDS_A_DAY


class Marketplace(NamedTuple):
    events: pl.DataFrame
    """user, item, time, session."""
    items: pl.DataFrame
    """item, title, category, price, city, latitude, longitude, created, expires."""


def generate(
    events: int = 40_000,
    users: int = 2_000,
    items: int = 3_000,
    seed: int = 0,
    end: datetime | None = None,
) -> Marketplace:
    """Ninety days up to `end`, by default now. The same arguments give the same tables."""
    rng = np.random.default_rng(seed)
    start = (end or datetime.now(UTC)).timestamp() - SPAN
    groups = len(KINDS) * len(CITIES) * len(COLOURS)
    group = rng.integers(groups, size=items)
    created = np.sort(rng.uniform(-LIFETIME, SPAN, items))

    user, visit, time, wanted = _visits(rng, events, users)
    item = _choose_ads(rng, group, created, wanted, time)
    log = pl.DataFrame(
        {
            "user": _ids("user", user),
            "item": _ids("ad", item),
            "time": _moments(start + time),
            "session": _ids("visit", visit),
        }
    )
    return Marketplace(log.sort("time", maintain_order=True), _ads(rng, group, start + created))


def _visits(
    rng: np.random.Generator, events: int, users: int
) -> tuple[Offsets, Offsets, Doubles, Offsets]:
    """For each event: its user, its visit, its time, and the group that it looks at."""
    visit = np.cumsum(rng.random(events) < 0.2, dtype=np.int64)
    visits = int(visit[-1]) + 1
    activity = rng.lognormal(0, 0.8, users)
    visitor = rng.choice(users, visits, p=activity / activity.sum())

    def usually(habit: Offsets, choices: int, share: float) -> Offsets:
        return np.where(
            rng.random(len(habit)) < share, habit, rng.integers(choices, size=len(habit))
        )

    def taste(choices: int, in_visit: float, in_event: float) -> Offsets:
        of_visit = usually(rng.integers(choices, size=users)[visitor], choices, in_visit)
        return usually(of_visit[visit], choices, in_event)

    kind = taste(len(KINDS), 0.7, 0.97) ^ (rng.random(events) < 0.12)
    city, colour = taste(len(CITIES), 0.97, 0.95), taste(len(COLOURS), 0.7, 0.75)
    step = np.arange(events) - np.searchsorted(visit, visit)
    time = np.minimum(rng.uniform(0, SPAN, visits)[visit] + 40 * step, SPAN)
    return visitor[visit], visit, time, (kind * len(CITIES) + city) * len(COLOURS) + colour


def _choose_ads(
    rng: np.random.Generator, group: Offsets, created: Doubles, wanted: Offsets, time: Doubles
) -> Offsets:
    """The more appealing of two live ads on the wanted group, or on a wider one if that is bare."""
    appeal = rng.random(len(group))
    chosen = np.zeros(len(wanted), np.int64)
    open_events = np.arange(len(wanted))
    for width in (1, len(COLOURS), len(COLOURS) * len(CITIES), int(wanted.max()) + group.max() + 1):
        keys = group // width * (4 * SPAN) + created
        order = np.argsort(keys)
        now = wanted[open_events] // width * (4 * SPAN) + time[open_events]
        first, last = np.searchsorted(keys[order], [now - LIFETIME, now])
        stocked = last > first
        one, other = order[rng.integers(first[stocked], last[stocked], (2, stocked.sum()))]
        chosen[open_events[stocked]] = np.where(appeal[one] > appeal[other], one, other)
        open_events = open_events[~stocked]
    return chosen


def _ads(rng: np.random.Generator, group: Offsets, created: Doubles) -> pl.DataFrame:
    size = len(group)
    kind, city, colour = np.unravel_index(group, (len(KINDS), len(CITIES), len(COLOURS)))
    kinds = pl.DataFrame(KINDS, ["name", "category", "price"], orient="row")[kind]
    cities = pl.DataFrame(CITIES, ["name", "latitude", "longitude"], orient="row")[city]
    style = pl.Series(STYLES)[rng.integers(len(STYLES), size=size)].str.to_titlecase()
    return pl.DataFrame(
        {
            "item": _ids("ad", np.arange(size)),
            "title": style + " " + pl.Series(COLOURS)[colour] + " " + kinds["name"],
            "category": kinds["category"],
            "price": (kinds["price"] * pl.Series(rng.lognormal(0, 0.4, size))).round(2),
            "city": cities["name"],
            "latitude": (cities["latitude"] + pl.Series(rng.normal(0, 0.05, size))).round(4),
            "longitude": (cities["longitude"] + pl.Series(rng.normal(0, 0.07, size))).round(4),
            "created": _moments(created),
            "expires": _moments(created + LIFETIME),
        }
    )


def _ids(prefix: str, numbers: Offsets) -> pl.Series:
    return f"{prefix}-" + pl.Series(numbers + 1).cast(pl.String)


def _moments(seconds: Doubles) -> pl.Series:
    return pl.from_epoch(pl.Series(seconds.astype(np.int64)))
