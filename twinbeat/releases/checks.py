"""What the release gate judges: the list promises, counted without the ranking stage's help."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from twinbeat.dataset import Dataset
from twinbeat.models.base import Model
from twinbeat.query import Anchors, Query
from twinbeat.ranking.lists import rank
from twinbeat.ranking.shelf import Shelf
from twinbeat.releases.release import Release
from twinbeat.rows import UNKNOWN, Positions
from twinbeat.snapshot import Snapshot
from twinbeat.training.checks import sample

SAMPLE = 16
K = 10


def measure_release(release: Release, snapshot: Snapshot, seed: int) -> dict[str, float]:
    recommender, data = release.open(), snapshot.dataset()
    directory, rng = recommender.directory, np.random.default_rng(seed)
    shelf = directory.shelf
    found = directory.items.find_all(snapshot.item_ids())
    faults = Counter(
        unanswerable_items=int(np.sum(shelf.eligible & (found != np.arange(len(found)))))
    )
    for name, version in release.manifest.models.items():
        users = np.append(_old_and_new(data.n_users, version.users, rng), np.int32(UNKNOWN))
        items = _old_and_new(data.n_items, version.items, rng)
        model = recommender.models[name]
        histories = directory.histories.take(users)
        faults.update(_faults(model, histories, _consumed(data, users), shelf))
        faults.update(_faults(model, Anchors(items), [{item} for item in items.tolist()], shelf))
    recall = min(model.index_recall(seed + 1) for model in recommender.models.values())
    return {**faults, "index_recall": recall}


def _old_and_new(size: int, size_at_fit: int, rng: np.random.Generator) -> Positions:
    is_new = np.arange(size) >= size_at_fit
    return np.concatenate([sample(~is_new, SAMPLE, rng), sample(is_new, SAMPLE, rng)])


def _consumed(data: Dataset, users: Positions) -> list[set[int]]:
    events = data.events[np.isin(data.events.user, users[users >= 0]) & data.events.consumed]
    taken = defaultdict(set)
    for user, item in zip(events.user.tolist(), events.item.tolist(), strict=True):
        taken[user].add(item)
    return [taken[user] for user in users.tolist()]


def _faults(model: Model[Any], query: Query, barred: list[set[int]], shelf: Shelf) -> Counter[str]:
    lists, starts = rank(model, query, shelf, K), rank(model, query, shelf, K // 2).rows
    faults = Counter(
        ineligible_entries=int(np.sum(~shelf.eligible[lists.rows.columns])),
        non_finite_scores=int(np.sum(~np.isfinite(lists.rows.values))),
        unlabelled_entries=sum(not label for label in lists.sources(model, query)),
    )
    n_eligible = int(shelf.eligible.sum())
    for row, excluded in enumerate(barred):
        items = lists.rows.columns[lists.rows.span(row)].tolist()
        available = n_eligible - int(shelf.eligible[list(excluded)].sum())
        faults.update(
            lists_of_wrong_length=int(len(items) != min(K, available)),
            repeats=len(items) - len(set(items)),
            excluded_entries=len(excluded.intersection(items)),
            unstable_lists=int(starts.columns[starts.span(row)].tolist() != items[: K // 2]),
        )
    return faults
