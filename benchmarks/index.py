"""The index at a million items: its recall, size and speed, and a refresh against a full build.

python -m benchmarks.index [ITEMS]
"""

import sys
import time

import numpy as np

from benchmarks.common import best_of, report
from twinbeat.core.state import flatten
from twinbeat.data.query import Query
from twinbeat.demo.marketplace import generate
from twinbeat.models.fitting import place
from twinbeat.models.siamese.siamese import Siamese
from twinbeat.models.vectors.tiers import FittedTier
from twinbeat.pipeline.frames import from_frames


def main(size: int = 1_000_000) -> None:
    market = generate(events=500_000, users=50_000, items=size + size // 100)
    old_items = market.items.head(size)
    events = market.events.join(old_items, on="item", how="semi", maintain_order="left")
    before, after = (from_frames(events, items).data for items in (old_items, market.items))
    settings = Siamese.Settings()
    model = Siamese(settings, "clicks", Siamese.fit(before, settings, seed=0))

    started = time.perf_counter()
    FittedTier.of(model.embed(before.catalogue.features(size)), settings.exact_up_to, seed=0)
    model = place(model, before, before.last_serial)
    build = time.perf_counter() - started
    refresh = best_of(1, lambda: place(model, after, before.last_serial))
    model = place(model, after, before.last_serial)

    anchors = np.random.default_rng(1).integers(after.n_items, size=300).astype(np.int32)
    vectors = model.vectors_of(np.arange(after.n_items, dtype=np.int32))
    queries, recalls = [Query.about(anchor[None]) for anchor in anchors], []
    for batch in np.split(anchors, 10):
        found = model.propose(Query.about(batch), 10).columns.reshape(-1, 10)
        for scores, own in zip(model.anchor_vectors(batch) @ vectors.T, found, strict=True):
            # Equal vectors need not tie in a matrix product.
            recalls.append(np.mean(scores[own] >= np.partition(scores, -10)[-10] - 1e-6))
    everything, tenth = (np.random.default_rng(2).random(after.n_items) < s for s in (1, 0.1))
    search = best_of(2, lambda: [model.propose(query, 100) for query in queries])
    filtered = best_of(2, lambda: [model.propose_among(query, 100, tenth) for query in queries])
    one_more = best_of(
        3, lambda: model.tiers.placing(anchors[:1], vectors[:1], everything, settings.exact_up_to)
    )
    stored = sum(np.asarray(part).nbytes for part in flatten(model.fitted.tier).values())
    report(
        [
            {
                "items": size,
                "recall@10": float(np.mean(recalls)),
                "bytes an item": stored / size,
                "best 100 ms": 1000 * search / len(anchors),
                "of a tenth ms": 1000 * filtered / len(anchors),
                "place one ms": 1000 * one_more,
                "embed and index s": build,
                "refresh 1% s": refresh,
                "refresh / build": refresh / build,
            }
        ]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
