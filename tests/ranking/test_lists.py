from collections import Counter
from dataclasses import replace
from fractions import Fraction
from math import ceil, floor

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from twinbeat.core.rows import Rows
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.models.base import Model
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import rank


class Table(Model):
    """Scores from a table, with ties at the cut broken the wrong way."""

    name = "table"
    fit = None

    def propose(self, query, depth):
        scores = self.fitted[query.subjects]
        best = np.argsort(-scores, axis=1, kind="stable")[:, :depth]
        values = np.take_along_axis(scores, best, 1)
        return Rows.of_table(np.where(np.isnan(values), -1, best), values)

    def score(self, query, candidates):
        return self.fitted[query.subjects[candidates.owners], candidates.columns]


class Index(Table):
    """It can pass items over."""

    def propose_among(self, query, depth, eligible):
        return replace(self, fitted=np.where(eligible, self.fitted, np.nan)).propose(query, depth)


class Features(Table):
    name = "siamese"
    needs = frozenset({"features"})


def table_of(rng, n_items, levels, silent_share):
    scores = (rng.integers(levels, size=(4, n_items)) - levels // 2).astype(np.float32)
    scores[rng.random(scores.shape) < silent_share] = np.nan
    return scores


def plain_list(scores, feature_scores, open_items, ids, inventory, share, k):
    def best_by(worth):
        rated = [item for item in open_items if not np.isnan(worth[item])]
        return sorted(rated, key=lambda item: (-worth[item], ids[item]))

    reach = min(100, ceil(0.2 * inventory.eligible.sum()))
    ordinary = [(item, "table") for item in best_by(scores)]
    ordinary += [(item, "popular") for item in best_by(inventory.popularity)]
    arrivals = [(item, "new:table") for item in best_by(scores)[:reach]]
    arrivals += [(item, "new:siamese") for item in best_by(feature_scores)[:reach]]
    arrivals = [entry for entry in arrivals if inventory.new[entry[0]]]
    chosen, counts, new, categories = {}, Counter(), 0, inventory.categories.tolist()

    def fits(item):
        full = categories[item] >= 0 and 0 < inventory.cap <= counts[categories[item]]
        return item not in chosen and not full

    for place in range(1, k + 1):
        offered = arrivals + ordinary if new < floor(place * share) else ordinary
        item, label = next((entry for entry in offered if fits(entry[0])), (None, None))
        if item is None:
            break
        chosen[item] = label
        counts[categories[item]] += 1
        new += inventory.new[item]
    return chosen


@settings(max_examples=250)
@given(
    seed=st.integers(0, 10_000),
    n_items=st.sampled_from([1, 5, 60, 600]),
    levels=st.sampled_from([1, 3, 1000]),
    eligible_share=st.sampled_from([0.02, 0.5, 1.0]),
    silent_share=st.sampled_from([0.0, 0.9, 1.0]),
    k=st.sampled_from([1, 10, 150, 2000]),
    cap=st.sampled_from([0, 1, 20]),
    share=st.sampled_from([0, Fraction(1, 10), Fraction(7, 10), 1]),
    repeats=st.booleans(),
    n_unwanted=st.sampled_from([0, 5]),
    kept_share=st.sampled_from([None, 0.2, 0.9]),
    table=st.sampled_from([Table, Index]),
)
def test_lists_equal_a_plain_calculation(
    seed,
    n_items,
    levels,
    eligible_share,
    silent_share,
    k,
    cap,
    share,
    repeats,
    n_unwanted,
    kept_share,
    table,
):
    rng = np.random.default_rng(seed)
    scores, alike = table_of(rng, n_items, levels, silent_share), table_of(rng, n_items, 50, 0.2)
    ids = [f"id{number}" for number in rng.permutation(n_items)]
    eligible = rng.random(n_items) < eligible_share
    popularity = (rng.integers(4, size=n_items) / 3).astype(np.float32)
    seen = rng.random(scores.shape) < rng.random((4, 1))
    cells = Rows.of_table(np.where(seen, np.arange(n_items), -1), np.ones(seen.shape))
    consumed = rng.random(len(cells.columns)) < 0.8
    histories = Histories(np.arange(4, dtype=np.int32), cells, cells.values, consumed)
    features = Features(None, "clicks", alike)
    model = table(None, "clicks", scores)
    categories = np.minimum(rng.geometric(0.4, n_items), n_items).astype(np.int32) - 1
    categories[rng.random(n_items) < 0.02] = -1
    inventory = replace(
        Inventory.of(eligible, np.argsort(ids).astype(np.int32), popularity),
        categories=categories,
        new=rng.random(n_items) < 0.15,
        cap=cap,
        new_share=float(share),
        repeats=repeats,
    )
    if kept_share:
        inventory = inventory.narrowed(rng.random(n_items) < kept_share)
        eligible = inventory.eligible
    unwanted = rng.integers(n_items, size=n_unwanted, dtype=np.int32)

    query = Query(histories, unwanted=unwanted)

    lists = rank(model, query, inventory, k, {"table": model, "siamese": features})

    for user in range(4):
        taken = cells.columns[cells.span(user)][consumed[cells.span(user)]]
        barred = {*unwanted, *([] if repeats else taken)}
        open_items = [item for item in range(n_items) if eligible[item] and item not in barred]
        expected = plain_list(scores[user], alike[user], open_items, ids, inventory, share, k)
        span = lists.rows.span(user)
        assert lists.rows.columns[span].tolist() == list(expected)
        assert lists.sources(model, query)[span].tolist() == list(expected.values())
        assert np.all(np.diff(lists.rows.values[span]) <= 0)
