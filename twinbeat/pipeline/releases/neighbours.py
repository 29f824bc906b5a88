"""Keeping the blend's stored neighbours up to date, at a cost that follows what is new."""

from dataclasses import dataclass
from time import monotonic

import numpy as np

from twinbeat.core.bundles import map_bundle, write_bundle
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.rows import Arrays, Offsets, look_up
from twinbeat.data.dataset import Dataset
from twinbeat.data.query import Query
from twinbeat.models.base import Scorer
from twinbeat.pipeline.releases.release import Release
from twinbeat.ranking.ensemble import Ensemble
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import candidates_of
from twinbeat.ranking.pool import values_at
from twinbeat.ranking.stored import WIDTH

THOROUGH_SECONDS, UPKEEP_SECONDS = 120, 5
"""Rows that these leave no time for are asked of the models, until later refreshes fill them."""
UPKEEP = 4_000
"""How many rows a refresh works out again, besides those of the items that changed."""
CHANGED_SHARE = 0.25
"""An item has changed when this share of its events came after its row was worked out."""
BATCH = 256


def store_neighbours(data: Dataset, draft: Release, live: Release | None, thorough: bool) -> int:
    """Returns how many rows were worked out. With new models, `thorough` asks for every row."""
    recommender = draft.open(stored_neighbours=False)
    default = recommender.list_model(None)
    if not isinstance(default, Ensemble):  # A single model is quick enough to ask.
        write_bundle(draft.neighbours, {})
        return 0
    goes_on = live is not None and live.manifest.models == draft.manifest.models
    earlier = map_bundle(live.neighbours) if live and goes_on else _nothing()
    inventory, positions = recommender.lookups.inventory, np.arange(data.n_items)
    arrays = {name: look_up(earlier[name], positions, 0) for name in earlier}
    table = _Table(default, inventory, data, int(draft.manifest.name), arrays)
    if goes_on:
        changed = table.changed(len(earlier["known"]))
        table.work_out(changed, UPKEEP_SECONDS)
        table.work_out(
            table.most_in_need(changed[inventory.eligible[changed]])[:UPKEEP], UPKEEP_SECONDS
        )
    elif thorough:
        table.work_out(table.most_in_need(positions[:0]), THOROUGH_SECONDS)
    else:
        table.work_out(table.most_in_need(positions[:0])[:UPKEEP], UPKEEP_SECONDS)
    arrays["eligible"] = inventory.eligible
    write_bundle(draft.neighbours, arrays)
    return int(np.sum(arrays["release"] == table.release))


@dataclass(frozen=True)
class _Table:
    blend: Scorer
    inventory: Inventory
    data: Dataset
    release: int
    arrays: Arrays

    def changed(self, size_before: int) -> Offsets:
        """New, edited or returned items, and those whose events have changed markedly."""
        arrays, counts = self.arrays, self.data.item_counts
        moved = np.abs(counts - arrays["events"]) > CHANGED_SHARE * counts
        edited = self._versions() != arrays["versions"]
        returned = self.inventory.eligible & ~arrays["eligible"]
        new = np.arange(len(counts)) >= size_before
        return np.flatnonzero(new | returned | (arrays["known"] & (moved | edited)))

    def most_in_need(self, changed: Offsets) -> Offsets:
        """The neighbours of changed items, nearest first; then the oldest rows, busiest first."""
        arrays, inventory = self.arrays, self.inventory
        near = arrays["items"][changed[arrays["known"][changed]]].T.ravel()
        oldest = np.lexsort((-inventory.popularity, ~inventory.eligible, arrays["release"]))
        queue = np.concatenate([near[near >= 0], oldest])
        queue = queue[np.sort(np.unique(queue, return_index=True)[1])]
        waiting: Offsets = queue[arrays["release"][queue] != self.release]
        return waiting

    def work_out(self, anchors: Offsets, seconds: float) -> None:
        arrays, versions, deadline = self.arrays, self._versions(), monotonic() + seconds
        arrays["known"][anchors], arrays["release"][anchors] = False, 0

        def batch(span: slice) -> None:
            if monotonic() > deadline:
                return
            query = Query.about(own := anchors[span].astype(np.int32))
            found, credits = candidates_of(self.blend, query, query.excluded(), self.inventory)
            found = found.where(found.places < WIDTH)
            cells = own[found.owners], found.places
            arrays["items"][own] = -1
            arrays["items"][cells], arrays["scores"][cells] = found.columns, found.values
            arrays["credits"][cells] = values_at(credits or found, found)
            arrays["known"][own], arrays["release"][own] = True, self.release

        in_threads(batch, spans(len(anchors), BATCH))
        arrays["events"][anchors] = self.data.item_counts[anchors]
        arrays["versions"][anchors] = versions[anchors]

    def _versions(self) -> Offsets:
        return self.data.catalogue.version_counts(self.data.n_items)


def _nothing() -> Arrays:
    """The arrays of `StoredNeighbours`, and what was so when each row was worked out."""
    tables = {"items": np.int32, "scores": np.float32, "credits": np.int8}
    return {
        **{name: np.zeros((0, WIDTH), dtype) for name, dtype in tables.items()},
        **{name: np.zeros(0, np.bool_) for name in ("known", "eligible")},
        **{name: np.zeros(0, np.int64) for name in ("release", "events", "versions")},
    }
