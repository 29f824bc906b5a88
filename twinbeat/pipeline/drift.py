"""How far the data has moved since the models were fitted, and whether to retrain early."""

from datetime import UTC, datetime, timedelta

import numpy as np
from pydantic import BaseModel

from twinbeat.core.rows import Mask, Positions
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.data.dataset import Dataset
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.snapshot import Snapshot

EARLY_RETRAIN_EVENT = "twinbeat.retrain.wanted"


class Drift(BaseModel):
    events: int = 0
    """Stored since the fit."""
    arrivals: float = 0.0
    """The share of those whose item or user had no event before it."""
    drift: float = 0.0
    """The share of those that went to other items than before it, beyond chance."""
    asked: bool = False


def assess(workspace: Workspace, snapshot: Snapshot) -> Drift:
    """Measured on the models of the most frequent retrain, since only those would be refitted."""
    settings, active = workspace.settings, read_active(workspace)
    frequent = next(iter(settings.cadence.retrains(settings.registry).values()))
    serials = [version.last_serial for name, version in active.models.items() if name in frequent]
    if not serials or min(serials) >= snapshot.info.last_serial:
        return Drift()
    found, limits = measure(snapshot.dataset(), min(serials)), settings.cadence.early_retrain
    found.asked = (
        limits.enabled
        and not active.rolled_back
        and found.events >= limits.min_events
        and (found.arrivals > limits.arrivals or found.drift > limits.drift)
        and _start_cool_down(workspace, limits.cool_down)
    )
    return found


def measure(data: Dataset, last_serial_fitted: int) -> Drift:
    events = data.events
    fresh = events.serial > last_serial_fitted
    since = events.item[fresh]
    if not len(since):
        return Drift()
    new = _unseen(events.item, fresh, data.n_items) | _unseen(events.user, fresh, data.n_users)
    before = events.item[~fresh][-len(since) :]
    return Drift(
        events=len(since), arrivals=float(new.mean()), drift=excess_distance(before, since)
    )


def excess_distance(one: Positions, other: Positions) -> float:
    """The total variation distance of two samples, less that of the same events dealt at random.

    Two small samples of a large catalogue hardly overlap, even when nothing has changed.
    """
    if not len(one):
        return 0.0
    pooled = np.concatenate([one, other])
    weights = np.repeat([1 / len(one), -1 / len(other)], [len(one), len(other)])
    actual, by_chance = (
        np.abs(np.bincount(items, weights)).sum() / 2
        for items in (pooled, np.random.default_rng(0).permutation(pooled))
    )
    return max(0.0, float(actual - by_chance))


def _unseen(positions: Positions, fresh: Mask, size: int) -> Mask:
    unseen = np.ones(size + 1, np.bool_)
    unseen[positions[~fresh]] = False
    unseen[-1] = False  # Where UNKNOWN points: an anonymous visitor is not a new user.
    return unseen[positions[fresh]]


def _start_cool_down(workspace: Workspace, length: timedelta) -> bool:
    """False while the last one lasts."""
    file, now = workspace.state / "early-retrain.json", datetime.now(UTC)
    with workspace.lock("early-retrain"):
        last = read_expendable(file, None)
        if last and now < datetime.fromisoformat(last["asked_at"]) + length:
            return False
        write_json(file, {"asked_at": now.isoformat()})
    return True
