from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.analysis.agreement import adjusted_rand, groups_of, recoveries

LABEL = st.none() | st.integers(0, 3)


@given(st.lists(st.tuples(LABEL, LABEL), max_size=30))
def test_the_index_equals_plain_pair_counting(rows):
    known = [row for row in rows if None not in row]
    pairs = [(x[0] == y[0], x[1] == y[1]) for x, y in combinations(known, 2)]
    both, first, second, neither = (
        pairs.count(kind) for kind in ((True, True), (True, False), (False, True), (False, False))
    )
    found = adjusted_rand(*(pl.Series([row[n] for row in rows], dtype=pl.Int32) for n in (0, 1)))
    if 0 in (both + first, both + second, neither + first, neither + second):
        assert found is None
    else:
        scale = (both + first) * (first + neither) + (both + second) * (second + neither)
        assert found == pytest.approx(2 * (both * neither - first * second) / scale)


def test_pair_counts_of_a_large_table_do_not_overflow():
    labels = pl.Series(np.arange(300_000) % 2)
    assert adjusted_rand(labels, 1 - labels) == pytest.approx(1)


def test_numbers_go_by_deciles_that_keep_ties_together():
    _, groups = groups_of(pl.Series([None, *[0.0] * 20, *np.exp(np.arange(80))]), "number")
    assert groups.to_list() == [None, *[0] * 20, *np.repeat(np.arange(2, 10), 10)]


def test_tags_go_by_the_commonest():
    tags = pl.Series([["jazz", "rock"], [], ["rock"], None, ["pop", "folk"]])
    assert groups_of(tags, "tags")[1].to_list() == ["rock", None, "rock", None, "folk"]


def test_stability_is_the_mean_overlap_with_the_best_match():
    refits = [np.array([5, 5, 5, 2, 2]), np.array([0, 0, 1, 1, 1])]
    found = recoveries(pl.Series([0, 0, 0, 1, 1]), refits).sort("cluster")
    assert found["stability"].to_list() == pytest.approx([(1 + 2 / 3) / 2] * 2)
