import numpy as np

from twinbeat.core.state import restore
from twinbeat.models.embedded import FittedVectors, PlacedVectors
from twinbeat.models.vectors.tiers import Tiers
from twinbeat.pipeline.upgrades.old_models import upgraded_fitted, upgraded_placed


def test_the_vectors_of_format_3_answer_as_before_and_get_an_index_at_the_next_placement():
    vectors = np.random.default_rng(0).normal(size=(202, 4)).astype(np.float32)
    fitted, items = vectors[:200].copy(), np.int32([201, 5, 200])
    fitted[5], fitted[6], vectors[6] = 9, 0, 0
    slots = np.full(202, -1, np.int32)
    slots[items] = range(3)
    old_fitted = {"vectors": fitted, "present": fitted.any(axis=1), "lists": np.ones(9, np.uint8)}
    old_placed = {
        "items": items,
        "vectors": vectors[items],
        "slots": slots,
        "lists": np.zeros(0, np.uint8),
        "live": items != 200,
        "fitted_live": ~np.isin(np.arange(200), [5, 6, 7]),
        "item_probes": 4,
        "user_probes": 4,
    }
    fitted, placed = ({f"tier.{n}": a for n, a in old.items()} for old in (old_fitted, old_placed))
    tiers = Tiers(
        restore(FittedVectors, upgraded_fitted("als", fitted, 3)).tier,
        restore(PlacedVectors, upgraded_placed("als", placed, 3)).tier,
    )
    np.testing.assert_array_equal(tiers.vectors_of(np.arange(202)), vectors)
    assert set(tiers.search(vectors[:1], 300).columns) == set(range(202)) - {6, 7, 200}

    later = Tiers(tiers.fitted, tiers.placing(items[:0], vectors[:0], np.ones(202, bool), 100))
    assert later.approximate
    assert sorted(later.placed.items) == [5, 200, 201]
    np.testing.assert_allclose(later.vectors_of(np.arange(202)), vectors, atol=0.02)
