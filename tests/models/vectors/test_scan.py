import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinbeat.models.vectors import scan


def uneven(rng, size):
    """Of very different lengths, as the vectors of popular and rare items are."""
    return (rng.normal(size=(size, 8)) * rng.lognormal(0, 1, (size, 1))).astype(np.float32)


@settings(max_examples=40)
@given(st.integers(0, 999), st.integers(1, 300), st.sampled_from([-9, 0]), st.booleans())
def test_a_scan_finds_the_best_of_all_dot_products(seed, depth, shift, ties):
    rng = np.random.default_rng(seed)
    vectors, queries = uneven(rng, 500) + shift, np.abs(uneven(rng, 9))
    vectors, queries[0] = vectors.round() if ties else vectors, 0
    live = rng.permutation(500) < 300
    rows = np.flatnonzero(live)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "TILE", 50)
        patch.setattr(scan, "ROWS_KEPT", 100)
        patch.setattr(scan, "FEW_QUERIES", 2)
        patch.setattr(scan, "QUERIES_AT_ONCE", 4)
        found = scan.Scanner.of(vectors, live).search(queries, depth)
    scores = queries @ vectors.T
    assert all(len(set(own)) == depth and set(own) <= set(rows) for own in found)
    best = np.sort(scores[:, rows])[:, -depth:]
    np.testing.assert_allclose(np.sort(np.take_along_axis(scores, found, 1)), best, 1e-5, 1e-5)


def test_a_scan_leaves_out_the_vectors_that_are_too_short_to_matter():
    vectors = uneven(np.random.default_rng(0), 10 * scan.TILE)
    scanner = scan.Scanner.of(vectors, np.ones(len(vectors), bool))
    scanner.search(vectors[:20], 10)
    assert list(scanner._tiles) == [0]


@pytest.mark.parametrize("broken", [np.nan, np.inf])
def test_a_broken_vector_hides_no_other(broken):
    vectors = np.float32([[1, 0], [broken, 0], [2, 0]])
    found = scan.Scanner.of(vectors, np.ones(3, bool)).search(vectors[:1], 3)
    assert sorted(found[0]) == [-1, 0, 2]
