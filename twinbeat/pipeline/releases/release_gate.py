"""The release gate. The list promises are counted without the ranking stage's help."""

from collections import Counter, defaultdict
from itertools import compress

import numpy as np

from twinbeat.core.gates import Verdict, judge
from twinbeat.core.rows import UNKNOWN, Offsets, Positions, places_in
from twinbeat.core.storage import read_expendable, write_json
from twinbeat.data.catalogue import Catalogue
from twinbeat.data.query import Query
from twinbeat.data.stored_histories import StoredHistories
from twinbeat.data.window import Window
from twinbeat.models.base import Scorer
from twinbeat.pipeline.releases.active import Promotion, read_active
from twinbeat.pipeline.releases.changes import OF_LISTS, are_accepted, measure_changes
from twinbeat.pipeline.releases.live import live_release
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.recommender import Recommender
from twinbeat.warehouse.snapshot import Snapshot, SnapshotInfo

SAMPLE = 16
K = 10
RECALL_FILE = "index-recall.json"


def judge_release(
    workspace: Workspace,
    snapshot: Snapshot,
    draft: Release,
    force: bool,
    promotion: Promotion | None,
) -> Verdict:
    """`force` accepts a large change from the live release, and never a broken promise."""
    live, seed = live_release(workspace), workspace.settings.seed
    changes = measure_changes(draft, live, seed)
    measures = measure_release(draft, snapshot, seed)
    measures["index_recall"] = _index_recall(draft, live if snapshot.info.after else None, seed)
    measures |= {name: change.measure for name, change in changes.items()}
    verdict = judge(workspace.expectations, "release", f"release {draft.manifest.name}", measures)
    verdict = verdict.explained({name: change.finding for name, change in changes.items()})
    if force or are_accepted(workspace, live):
        return verdict.waiving(changes)
    active, new_models = (
        read_active(workspace),
        live and live.manifest.models != draft.manifest.models,
    )
    chosen_by_hand = new_models and (promotion.forced if promotion else active.rolled_back)
    return verdict.waiving(OF_LISTS) if chosen_by_hand else verdict


def measure_release(release: Release, snapshot: Snapshot, seed: int) -> dict[str, float]:
    questions = _questions(release, snapshot.info, seed)
    lookups, listed = release.read_lookups(), snapshot.info.items
    blocked = lookups.positions_of(release.manifest.rules["block"])
    found = lookups.items.find_all(snapshot.item_ids())
    added = np.arange(listed - len(found), listed)
    lost = lookups.inventory.eligible[added] & (found != added)
    faults = Counter(unanswerable_items=int(lost.sum()))
    for name, own in questions.items():
        recommender = release.open()  # Anew, so that only what one model reads is in memory.
        for query, barred in own:
            faults.update(_faults(recommender, recommender.models[name], query, barred, blocked))
    return dict(faults)


def _questions(
    release: Release, info: SnapshotInfo, seed: int
) -> dict[str, list[tuple[Query, list[set[int]]]]]:
    """For each model, with what their lists must not hold. The logs are let go once read."""
    stored, rng, questions = release.read_lookups().histories, np.random.default_rng(seed), {}
    for name, version in release.manifest.models.items():
        users = np.append(_old_and_new(info.users, version.users, rng), np.int32(UNKNOWN))
        items = _old_and_new(info.items, version.items, rng)
        consumed = _barred(stored, users, info.items, release.manifest.rules["repeats"])
        themselves = [{item} for item in items.tolist()]
        questions[name] = [(Query(stored.take(users)), consumed), (Query.about(items), themselves)]
    return questions


def _index_recall(draft: Release, earlier: Release | None, seed: int) -> float:
    """Measuring it reads every vector, so changes go by the figure of their base."""
    recall: float | None = read_expendable(earlier.folder / RECALL_FILE, None) if earlier else None
    if recall is None:
        recall = min(model.index_recall(seed + 1) for model in draft.open().models.values())
    write_json(draft.folder / RECALL_FILE, recall)
    return recall


def _old_and_new(size: int, size_at_fit: int, rng: np.random.Generator) -> Positions:
    sizes = min(size, size_at_fit), max(size - size_at_fit, 0)
    old, new = (rng.choice(own, min(SAMPLE, own), replace=False) for own in sizes)
    return np.append(old, size_at_fit + new).astype(np.int32)


def _barred(
    stored: StoredHistories, users: Positions, n_items: int, repeats: bool
) -> list[set[int]]:
    """From the users' events themselves, not from the histories that were made of them."""
    logs = stored.logs_of(users[users >= 0])
    data = logs.dataset(stored.kind, n_items, Catalogue.empty(), stored.standards, Window())
    events, bars = data.events, data.bars
    pairs = list(zip(events.user.tolist(), events.item.tolist(), strict=True))
    newest = dict(zip(pairs, events.value.tolist(), strict=True))
    consumed = compress(pairs, events.consumed)
    disliked = (pair for pair in consumed if newest[pair] < data.standards.scale.neutral)
    barred = defaultdict(set)
    for user, item in (
        *(disliked if repeats else consumed),
        *zip(bars.user, bars.item, strict=True),
    ):
        barred[user].add(item)
    return [barred[row] for row in places_in(logs.visitors, users).tolist()]


def _faults(
    recommender: Recommender,
    model: Scorer,
    query: Query,
    barred: list[set[int]],
    blocked: Positions,
) -> Counter[str]:
    inventory = recommender.lookups.inventory
    lists, starts = recommender.rank(model, query, K), recommender.rank(model, query, K // 2).rows
    faults = Counter(
        ineligible_entries=int(np.sum(~inventory.eligible[lists.rows.columns])),
        blocked_entries=int(np.isin(lists.rows.columns, blocked).sum()),
        non_finite_scores=int(np.sum(~np.isfinite(lists.rows.values))),
        unlabelled_entries=sum(not label for label in lists.sources(model, query)),
    )
    stock = _by_category(inventory, np.flatnonzero(inventory.eligible))
    cap = inventory.cap or K
    for row, excluded in enumerate(barred):
        items = lists.rows.columns[lists.rows.span(row)].tolist()
        left = stock - _by_category(
            inventory, [item for item in excluded if inventory.eligible[item]]
        )
        available = left.pop(UNKNOWN, 0) + sum(min(count, cap) for count in left.values())
        listed = _by_category(inventory, items)
        faults.update(
            lists_of_wrong_length=int(len(items) != min(K, available)),
            repeats=len(items) - len(set(items)),
            excluded_entries=len(excluded.intersection(items)),
            categories_over_cap=sum(listed[kind] > cap for kind in listed.keys() - {UNKNOWN}),
            unstable_lists=int(starts.columns[starts.span(row)].tolist() != items[: K // 2]),
        )
    return faults


def _by_category(inventory: Inventory, items: list[int] | Offsets) -> Counter[int]:
    """With no cap, categories do not matter and all items count as having none."""
    if not inventory.cap:
        return Counter({UNKNOWN: len(items)})
    categories, counts = np.unique(inventory.categories[items], return_counts=True)
    return Counter(dict(zip(categories.tolist(), counts.tolist(), strict=True)))
