"""When the beats run: the `[cadence]` table."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Annotated

from cronsim import CronSim, CronSimError
from pydantic import BeforeValidator, Field

from twinbeat.core.intervals import UNITS, Interval, read_interval
from twinbeat.core.schema import Section
from twinbeat.pipeline.registry import Registry
from twinbeat.sources.source_settings import TimeZone

NIGHTLY = "0 3 * * *"
MONTHLY = "0 4 1 * *"
STALE_AFTER_REFRESHES = 4

Timing = timedelta | str
"""An interval, or a cron line."""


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


def _timing(text: object) -> Timing:
    try:
        if len(fields := str(text).split()) != 5:
            return read_interval(text)
        period(cron := " ".join(fields))
    except (ValueError, CronSimError, IndexError):
        raise ValueError(
            f'{text!r} is neither an interval such as "6h" nor a cron line such as "{NIGHTLY}"'
        ) from None
    return cron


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

    def retrains(self, registry: Registry) -> dict[Timing, list[str]]:
        """The models in use that share each cadence, the most frequent first."""
        groups = defaultdict(list)
        for name in registry.use:
            reads_features = "features" in registry.class_of(name).needs
            usual = self.retrain_features if reads_features else self.retrain
            groups[self.models.get(name, usual)].append(name)
        return {timing: groups[timing] for timing in sorted(groups, key=period)}
