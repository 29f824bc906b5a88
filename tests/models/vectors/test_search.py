import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinbeat.core.rows import Rows
from twinbeat.models.vectors import scan, tiers
from twinbeat.models.vectors.table import Table
from twinbeat.models.vectors.tiers import FittedTier, PlacedTier, Tiers

ITEMS = np.arange(500, dtype=np.int32)


def uneven(rng, size):
    """Of very different lengths, as the vectors of popular and rare items are."""
    return (rng.normal(size=(size, 8)) * rng.lognormal(0, 1, (size, 1))).astype(np.float32)


def unplaced(vectors, exact_up_to=10**6):
    fitted = FittedTier.of(vectors, exact_up_to, seed=0)
    return Tiers(fitted, PlacedTier.empty(fitted))


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.integers(1, 200),
    st.sampled_from([-9, 0]),
    st.booleans(),
    st.sampled_from([50, 400, 10**6]),
    st.sampled_from([0, 9]),
)
def test_an_exact_search_finds_the_best_of_all_dot_products_after_any_placements(
    seed, depth, shift, ties, exact_up_to, few_queries
):
    rng = np.random.default_rng(seed)

    def draw(size):
        vectors = (uneven(rng, size) + shift) * (rng.random((size, 1)) < 0.95)
        return np.float32(vectors.round() if ties else vectors)

    vectors, queries = np.vstack([draw(300), np.zeros((200, 8), "f")]), np.abs(uneven(rng, 9))
    eligible, allowed = rng.random((2, 500)) < 0.8
    own = unplaced(vectors, exact_up_to)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "TILE", 50)
        patch.setattr(scan, "QUERIES_AT_ONCE", 4)
        patch.setattr(tiers, "FEW_QUERIES", few_queries)
        patch.setattr(tiers, "MOST_RECENT_BYTES", 1500)
        for size in rng.integers(100, size=6):
            items = rng.permutation(ITEMS)[:size]
            vectors[items] = draw(size)
            own = Tiers(own.fitted, own.placing(items, vectors[items], eligible, exact_up_to))
        found = own.search(queries, depth, eligible=allowed)

    stored, present = own.vectors_of(ITEMS), vectors.any(axis=1)
    half_a_step = np.abs(vectors).max(axis=1, keepdims=True) / 253 * own.approximate
    assert (np.abs(stored - vectors) <= half_a_step).all()
    scores, wanted = queries @ stored.T, eligible & allowed & present
    dots = own.dots(queries, Rows.repeating(ITEMS, ITEMS, 9)).reshape(9, -1)
    np.testing.assert_allclose(dots, np.where(present, scores, np.nan), 1e-4, 1e-3)
    assert wanted[found.columns].all()
    assert len(set(found.pairs)) == len(found.pairs)
    best = np.sort(dots[:, wanted])[:, -depth:]
    np.testing.assert_allclose(np.sort(found.values.reshape(9, -1)), best, 1e-5, 1e-4)


@pytest.mark.parametrize("slack", [0, 0.3, 1])
def test_a_search_misses_no_vector_whose_bound_beats_its_results(slack, monkeypatch):
    monkeypatch.setattr(tiers, "LEAST_READ", 0)
    rng = np.random.default_rng(0)
    own, queries = unplaced(uneven(rng, 5000), exact_up_to=100), uneven(rng, 30)
    table, (centroids, spreads, _) = own.fitted
    reach = np.linalg.norm(queries, axis=1, keepdims=True)
    cosines = queries @ centroids.T / reach
    hopes = np.clip(cosines + slack * spreads * np.sqrt(1 - cosines**2), 0, 1)
    bounds = reach * table.lengths * np.repeat(hopes, np.diff(table.starts), axis=1)
    scores = queries @ own.vectors_of(table.items).T
    found = own.search(queries, 20, slack)
    for row, floor in enumerate(found.values.reshape(-1, 20).min(axis=1)):
        owed = table.items[np.minimum(bounds[row], scores[row]) > 1.001 * floor]
        assert set(owed) <= set(found.columns[found.span(row)])


def test_a_scan_leaves_out_the_vectors_that_are_too_short_to_matter(monkeypatch):
    vectors, read, plain = uneven(np.random.default_rng(0), 20 * scan.TILE), [], Table.vectors_at
    monkeypatch.setattr(Table, "vectors_at", lambda t, rows: read.append(rows) or plain(t, rows))
    unplaced(vectors).search(vectors[:20], 10)
    assert read == [slice(0, scan.TILE)]


@pytest.mark.parametrize("broken", [np.nan, np.inf])
@pytest.mark.parametrize("height", [1, 20])
@pytest.mark.parametrize("exact_up_to", [1, 100])
def test_a_broken_vector_hides_no_other_and_stays_in_sight(broken, height, exact_up_to):
    own = unplaced(np.float32([[1, 0], [broken, 0], [2, 0]]), exact_up_to)
    found = own.search(np.ones((height, 2)), 3)
    assert sorted(found.columns[found.span(0)]) == [0, 2]
    assert not np.isfinite(own.fitted.table.lengths).all()


@pytest.mark.parametrize("height", [1, 20])
def test_a_query_of_zeros_finds_nothing(height):
    own = unplaced(uneven(np.random.default_rng(0), 50))
    assert not len(own.search(np.zeros((height, 8)), 3).columns)
