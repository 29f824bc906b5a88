"""The index at a million items: its recall, and a refresh against a full build.

python -m benchmarks.index [ITEMS]
"""

import sys
import time

import numpy as np

from benchmarks.common import best_of, report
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
    recalls = []
    for anchor, query in zip(anchors, model.anchor_vectors(anchors), strict=True):
        scores = vectors @ query
        found = model.propose(Query.about(anchor[None]), 10).columns
        recalls.append(np.sum(scores[found] >= np.partition(scores, -10)[-10]) / 10)
    search = best_of(
        1, lambda: [model.propose(Query.about(anchor[None]), 10) for anchor in anchors]
    )
    report(
        [
            {
                "items": size,
                "recall@10": float(np.mean(recalls)),
                "search ms": 1000 * search / len(anchors),
                "embed and index s": build,
                "refresh 1% s": refresh,
                "refresh / build": refresh / build,
            }
        ]
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
