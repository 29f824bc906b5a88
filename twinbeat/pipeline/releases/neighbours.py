"""Keeping the blend's stored neighbours up to date, at a cost that follows what is new."""

from dataclasses import dataclass
from functools import reduce
from time import monotonic

import numpy as np

from twinbeat.core.bundles import is_whole, write_bundle
from twinbeat.core.kernels import in_threads, spans
from twinbeat.core.layers import pushed
from twinbeat.core.rows import Mask, Offsets, grown
from twinbeat.core.state import flatten
from twinbeat.data.query import Query
from twinbeat.models.base import Scorer
from twinbeat.pipeline.releases.draft import Draft
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.releases.tallies import Tallies, read_tallies
from twinbeat.ranking.ensemble import Ensemble
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import candidates_of
from twinbeat.ranking.pool import values_at
from twinbeat.ranking.stored import WIDTH, NeighbourRows, StoredNeighbours

UPKEEP_SECONDS = 5
"""Rows that this leaves no time for are asked of the models, until later refreshes fill them."""
UPKEEP = 4_000
"""How many rows a refresh works out again, besides those of the items that changed."""
CHANGED_SHARE = 0.25
"""An item has changed when this share of its takers came after its row was worked out."""
BATCH = 256


def store_neighbours(draft: Draft, live: Release | None, thorough: bool) -> int:
    """Returns how many rows were worked out. With new models, `thorough` asks for every row.

    Only an item that can be listed, now or later, or that has one of the newest events gets one.
    """
    recommender = draft.open(stored_neighbours=False)
    default, lookups = recommender.list_model(None), recommender.lookups
    if not isinstance(default, Ensemble):  # A single model is quick enough to ask.
        write_bundle(draft.neighbours, {})
        return 0
    tallies = read_tallies(draft)
    wanted = lookups.availability.closing > draft.manifest.drafted_at.timestamp()
    wanted[tallies.traffic.newest] = True
    table = _Table(default, lookups.inventory, tallies, int(draft.manifest.name), wanted)
    same_models = live is not None and live.manifest.models == draft.manifest.models
    if live and same_models and is_whole(live.tallies):
        stored = table.kept_up(live)
    elif thorough or same_models:
        stored = table.with_rows(table.nothing(), np.flatnonzero(wanted), np.inf)
    else:
        stored = table.with_rows(table.nothing(), table.oldest(table.nothing()), UPKEEP_SECONDS)
    if not draft.increment and len(stored.layers) > 1:
        rows = reduce(NeighbourRows.merged, stored.layers)
        stored = StoredNeighbours(
            [rows.take(np.flatnonzero(stored.known[rows.anchors]))], stored.known
        )
    write_bundle(draft.neighbours, flatten(stored), live.neighbours if live else None)
    return sum(int(np.sum(rows.release == table.release)) for rows in stored.layers)


@dataclass(frozen=True)
class _Table:
    blend: Scorer
    inventory: Inventory
    tallies: Tallies
    release: int
    wanted: Mask

    def nothing(self) -> StoredNeighbours:
        return StoredNeighbours([], np.zeros_like(self.wanted))

    def kept_up(self, live: Release) -> StoredNeighbours:
        """First the changed items; then their neighbours, nearest first; then the oldest rows."""
        earlier, size = live.read_neighbours(), len(self.wanted)
        stored = StoredNeighbours(earlier.layers, grown(earlier.known, size, False) & self.wanted)
        changed = self._changed(stored, live)
        stored = self.with_rows(stored, changed, UPKEEP_SECONDS)
        listed = changed[self.inventory.eligible[changed] & stored.known[changed]]
        near = stored.column("items", listed).T.ravel() if len(listed) else listed
        queue = np.concatenate([near[near >= 0], self.oldest(stored)])
        queue = queue[np.sort(np.unique(queue, return_index=True)[1])]
        waiting = queue[stored.by_item("release")[queue] != self.release]
        return self.with_rows(stored, waiting[:UPKEEP], UPKEEP_SECONDS)

    def oldest(self, stored: StoredNeighbours) -> Offsets:
        """Of equally old rows, those of eligible items come first, the busiest first."""
        items, inventory = np.flatnonzero(self.wanted), self.inventory
        keys = 8.0 * stored.by_item("release") - 4 * inventory.eligible - inventory.popularity
        if len(items) > UPKEEP:
            items = items[np.argpartition(keys[items], UPKEEP)[:UPKEEP]]
        return items[np.lexsort((items, keys[items]))]

    def with_rows(
        self, stored: StoredNeighbours, items: Offsets, seconds: float
    ) -> StoredNeighbours:
        anchors, deadline, shape = (
            items.astype(np.int32),
            monotonic() + seconds,
            (len(items), WIDTH),
        )
        tables = np.full(shape, -1, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.int8)
        rows = NeighbourRows(anchors, *tables, np.zeros_like(anchors), self.tallies.takers[anchors])

        def batch(span: slice) -> None:
            if monotonic() > deadline:
                return
            query = Query.about(anchors[span])
            found, credits = candidates_of(self.blend, query, query.excluded(), self.inventory)
            found = found.where(found.places < WIDTH)
            cells = span.start + found.owners, found.places
            rows.items[cells], rows.scores[cells] = found.columns, found.values
            rows.credits[cells], rows.release[span] = (
                values_at(credits or found, found),
                self.release,
            )

        in_threads(batch, spans(len(anchors), BATCH))
        known, done = stored.known.copy(), rows.release > 0
        known[anchors] = done
        done_rows = rows if done.all() else rows.take(np.flatnonzero(done))
        return StoredNeighbours(pushed(stored.layers, done_rows), known)

    def _changed(self, stored: StoredNeighbours, live: Release) -> Offsets:
        """New, edited or returned items, and those whose takers have changed markedly."""
        takers, versions, size = self.tallies.takers, read_tallies(live).versions, len(self.wanted)
        moved = np.abs(takers - stored.by_item("takers")) > np.float32(CHANGED_SHARE) * takers
        edited = self.tallies.versions != grown(versions, size, 0)
        changed = self.inventory.eligible & ~grown(
            live.read_lookups().inventory.eligible, size, False
        )
        changed[len(versions) :] = True
        return np.flatnonzero(self.wanted & (changed | (stored.known & (moved | edited))))
