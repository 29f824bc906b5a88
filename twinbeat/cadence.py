"""When the beats run: the `[cadence]` table, and the names that a workspace has on a server."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field

from twinbeat.models import model_class
from twinbeat.schema import Section
from twinbeat.sources.settings import TimeZone
from twinbeat.workspace import Workspace

NIGHTLY = "0 3 * * *"
MONTHLY = "0 4 1 * *"
STALE_AFTER_REFRESHES = 4
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}

Timing = timedelta | str
"""An interval, or a cron line."""


def workspace_key(workspace: Workspace) -> str:
    """The folder's name to read it by, and a hash of its path to tell namesakes apart."""
    name = "-".join(re.findall("[a-z0-9]+", workspace.root.name.lower()))[:40] or "workspace"
    return f"{name}-{hashlib.sha256(bytes(workspace.root)).hexdigest()[:8]}"


def resource_id(key: str) -> str:
    """What a workspace's events are about."""
    return f"twinbeat.workspace.{key}"


def workspace_tag(key: str) -> str:
    """On a workspace's deployments, and so on their runs."""
    return f"twinbeat:{key}"


def period(timing: Timing) -> timedelta:
    """The mean time between runs."""
    if isinstance(timing, timedelta):
        return timing
    ticks = list(islice(CronSim(timing, datetime(2000, 1, 1, tzinfo=UTC)), 50))
    return (ticks[-1] - ticks[0]) / (len(ticks) - 1)


def describe(timing: Timing) -> str:
    if isinstance(timing, str):
        return f"cron {timing}"
    counts = {unit: timing / timedelta(**{name: 1}) for unit, name in UNITS.items()}
    unit = next(unit for unit in reversed(counts) if counts[unit].is_integer())
    return f"every {counts[unit]:.0f}{unit}"


def _interval(text: object) -> timedelta:
    if isinstance(text, timedelta):
        return text
    if not (match := re.fullmatch(r"([1-9]\d{0,4}) ?([smhd])", str(text))):
        raise ValueError(f'{text!r} is not an interval such as "90s", "15m", "6h" or "7d"')
    return timedelta(**{UNITS[match[2]]: int(match[1])})


def _timing(text: object) -> Timing:
    try:
        if len(fields := str(text).split()) != 5:
            return _interval(text)
        period(cron := " ".join(fields))
    except (ValueError, CronSimError, IndexError):
        raise ValueError(
            f'{text!r} is neither an interval such as "6h" nor a cron line such as "{NIGHTLY}"'
        ) from None
    return cron


Interval = Annotated[timedelta, BeforeValidator(_interval)]
WrittenTiming = Annotated[Timing, BeforeValidator(_timing)]


class EarlyRetrain(Section):
    enabled: bool = True
    arrivals: float = Field(0.3, gt=0, le=1)
    drift: float = Field(0.25, gt=0, le=1)
    min_events: int = Field(200, ge=1)
    cool_down: Interval = timedelta(hours=6)


class Cadence(Section):
    refresh: Interval = timedelta(minutes=15)
    retrain: WrittenTiming = NIGHTLY
    retrain_features: WrittenTiming = MONTHLY
    models: dict[str, WrittenTiming] = {}
    timezone: TimeZone = "UTC"
    chosen_stale_after: Interval | None = Field(None, alias="stale_after")
    early_retrain: EarlyRetrain = EarlyRetrain()

    @property
    def stale_after(self) -> timedelta:
        return self.chosen_stale_after or STALE_AFTER_REFRESHES * self.refresh

    def retrains(self, models: Iterable[str]) -> dict[Timing, list[str]]:
        """The models that share each cadence, the most frequent first."""
        groups = defaultdict(list)
        for name in models:
            usual = self.retrain_features if _needs_features(name) else self.retrain
            groups[self.models.get(name, usual)].append(name)
        return {timing: groups[timing] for timing in sorted(groups, key=period)}


def _needs_features(model: str) -> bool:
    return "features" in model_class(model).needs
