"""How far the data has moved since the models were fitted, and whether to retrain early."""

from datetime import UTC, datetime, timedelta

import numpy as np
from pydantic import BaseModel

from twinbeat.core.rows import Positions
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.data.traffic import Traffic
from twinbeat.pipeline.releases.active import read_active
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.releases.tallies import read_tallies, traffic_since_fit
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
    """An increment is assessed once it is live."""
    settings, active = workspace.settings, read_active(workspace)
    if snapshot.info.after and (live := live_release(workspace)):
        traffic = read_tallies(live).traffic
    else:
        traffic = traffic_since_fit(settings, active.models, snapshot)
    found, limits = measure(traffic), settings.cadence.early_retrain
    found.asked = (
        limits.enabled
        and not active.rolled_back
        and found.events >= limits.min_events
        and (found.arrivals > limits.arrivals or found.drift > limits.drift)
        and _start_cool_down(workspace, limits.cool_down)
    )
    return found


def measure(traffic: Traffic) -> Drift:
    if not traffic.events:
        return Drift()
    drift = excess_distance(traffic.before[-len(traffic.since) :], traffic.since)
    return Drift(events=traffic.events, arrivals=traffic.arrivals / traffic.events, drift=drift)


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


def _start_cool_down(workspace: Workspace, length: timedelta) -> bool:
    """False while the last one lasts."""
    file, now = workspace.state / "early-retrain.json", datetime.now(UTC)
    with workspace.lock("early-retrain"):
        last = read_expendable(file, None)
        if last and now < datetime.fromisoformat(last["asked_at"]) + length:
            return False
        write_json(file, {"asked_at": now.isoformat()})
    return True
