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
from twinbeat.rows import UNKNOWN, Offsets, Positions
from twinbeat.snapshot import Snapshot
from twinbeat.training.checks import sample

SAMPLE = 16
K = 10


def measure_release(release: Release, snapshot: Snapshot, seed: int) -> dict[str, float]:
    recommender, data = release.open(), snapshot.dataset()
    directory, rng = recommender.directory, np.random.default_rng(seed)
    shelf, rules = directory.shelf, release.manifest.rules
    blocked = directory.positions_of(rules["block"])
    found = directory.items.find_all(snapshot.item_ids())
    faults = Counter(
        unanswerable_items=int(np.sum(shelf.eligible & (found != np.arange(len(found)))))
    )
    for name, version in release.manifest.models.items():
        users = np.append(_old_and_new(data.n_users, version.users, rng), np.int32(UNKNOWN))
        items = _old_and_new(data.n_items, version.items, rng)
        model = recommender.models[name]
        histories = directory.histories.take(users)
        consumed = [set() for _ in users] if rules["repeats"] else _consumed(data, users)
        faults.update(_faults(model, histories, consumed, shelf, blocked))
        themselves = [{item} for item in items.tolist()]
        faults.update(_faults(model, Anchors(items), themselves, shelf, blocked))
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


def _faults(
    model: Model[Any], query: Query, barred: list[set[int]], shelf: Shelf, blocked: Positions
) -> Counter[str]:
    lists, starts = rank(model, query, shelf, K), rank(model, query, shelf, K // 2).rows
    faults = Counter(
        ineligible_entries=int(np.sum(~shelf.eligible[lists.rows.columns])),
        blocked_entries=int(np.isin(lists.rows.columns, blocked).sum()),
        non_finite_scores=int(np.sum(~np.isfinite(lists.rows.values))),
        unlabelled_entries=sum(not label for label in lists.sources(model, query)),
    )
    stock = _by_category(shelf, np.flatnonzero(shelf.eligible))
    cap = shelf.cap or K
    for row, excluded in enumerate(barred):
        items = lists.rows.columns[lists.rows.span(row)].tolist()
        left = stock - _by_category(shelf, [item for item in excluded if shelf.eligible[item]])
        available = left.pop(UNKNOWN, 0) + sum(min(count, cap) for count in left.values())
        listed = _by_category(shelf, items)
        faults.update(
            lists_of_wrong_length=int(len(items) != min(K, available)),
            repeats=len(items) - len(set(items)),
            excluded_entries=len(excluded.intersection(items)),
            categories_over_cap=sum(listed[kind] > cap for kind in listed.keys() - {UNKNOWN}),
            unstable_lists=int(starts.columns[starts.span(row)].tolist() != items[: K // 2]),
        )
    return faults


def _by_category(shelf: Shelf, items: list[int] | Offsets) -> Counter[int]:
    """With no cap, categories do not matter and all items count as having none."""
    return Counter(shelf.categories[items].tolist() if shelf.cap else {UNKNOWN: len(items)})
