"""How a draft differs from the live release, so that one that guts the lists is held back."""

import time
from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import sample
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.data.query import Query
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.warehouse.connection import connect, run
from twinbeat.warehouse.losses import Loss

OF_DATA = ("eligible_items", "eligible_lost", "events_lost")
OF_LISTS = ("fillers_gained", "variety_lost")
FEWEST_LISTS = 20
SAMPLE, K = 100, 10


class Change(NamedTuple):
    measure: float
    finding: str = ""


class Sampled(NamedTuple):
    """Of the default model's lists for some users, or for some items."""

    lists: int
    filled: float
    """The share of their entries that are fillers."""
    items: int
    """How many different items they hold."""


def measure_changes(draft: Release, live: Release | None, seed: int) -> dict[str, Change]:
    """Both are opened at this moment, so an item that has merely expired is no loss."""
    eligible = _eligible(draft)
    changes = dict.fromkeys((*OF_DATA, *OF_LISTS), Change(0.0))
    finding = (
        f"The items that can be listed number {eligible:,}" if eligible else "No item can be listed"
    )
    changes["eligible_items"] = Change(eligible, finding)
    if live is None:
        return changes
    changes["eligible_lost"] = _loss(_eligible(live), eligible, "items to list")
    changes["events_lost"] = _loss(live.manifest.events, draft.manifest.events, "events")
    try:  # One is open at a time, which halves the memory that is mapped.
        befores = _sample(live, seed)
    except Exception:  # A new release is how live models that no longer work are replaced.
        return changes
    afters = _sample(draft, seed).values()
    for (whose, before), after in zip(befores.items(), afters, strict=True):
        if min(before.lists, after.lists) < FEWEST_LISTS:
            continue
        fillers = Change(
            after.filled - before.filled,
            f"Lists for {whose} would be {after.filled:.0%} fillers, not {before.filled:.0%}",
        )
        variety = Change(
            1 - (after.items / after.lists) / (before.items / before.lists or 1),
            f"Sampled lists for {whose} would hold {after.items:,} different items, "
            f"not {before.items:,}",
        )
        for name, change in zip(OF_LISTS, (fillers, variety), strict=True):
            changes[name] = max(changes[name], change)
    return changes


def accept_changes(workspace: Workspace) -> None:
    """The next release may differ from the live one by whatever the warehouse holds now."""
    with connect(workspace) as db:
        revision = run(db, "warehouse/revision")["revision"].item()
    write_json(workspace.releases / "accepted.json", revision)


def are_accepted(workspace: Workspace, live: Release | None) -> bool:
    accepted: int = read_expendable(workspace.releases / "accepted.json", 0)
    return live is not None and accepted > live.manifest.revision


def _eligible(release: Release) -> int:
    if time.time() < (release.manifest.next_expiry or np.inf):
        return release.manifest.eligible
    return len(release.read_lookups().at(time.time()).inventory.fillers)


def _loss(before: int, after: int, what: str) -> Change:
    finding = f"It would have {after:,} {what}, where the live release has {before:,}"
    return Change(Loss(before, after).share, finding)


def _sample(release: Release, seed: int) -> dict[str, Sampled]:
    """The logs are mapped apart, and let go before the models are read."""
    rng = np.random.default_rng(seed)
    users, recommender = Query(release.read_lookups().histories.sample(SAMPLE, rng)), release.open()
    items = Query.about(sample(recommender.lookups.inventory.eligible, SAMPLE, rng))
    sampled = {}
    for whose, query in (("users", users), ("items", items)):
        lists = recommender.rank(recommender.list_model(None), query, K)
        filled = np.count_nonzero(lists.filled) / max(len(lists.filled), 1)
        sampled[whose] = Sampled(len(query), filled, len(np.unique(lists.rows.columns)))
    return sampled
