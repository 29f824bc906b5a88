import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from twinbeat.models.base import Model
from twinbeat.query import Histories
from twinbeat.ranking.lists import rank
from twinbeat.ranking.shelf import Shelf
from twinbeat.rows import Rows


class Table(Model):
    """Scores from a table, with ties at the cut broken the wrong way."""

    name = "table"
    fit = None

    def propose(self, query, depth):
        scores = self.fitted["scores"][query.users]
        best = np.argsort(-scores, axis=1, kind="stable")[:, :depth]
        values = np.take_along_axis(scores, best, 1)
        return Rows.of_table(np.where(np.isnan(values), -1, best), values)

    def score(self, query, candidates):
        return self.fitted["scores"][query.users[candidates.owners], candidates.columns]


@given(
    seed=st.integers(0, 10_000),
    n_items=st.sampled_from([1, 5, 60, 900]),
    levels=st.sampled_from([1, 3, 1000]),
    eligible_share=st.sampled_from([0.02, 0.5, 1.0]),
    silent_share=st.sampled_from([0.0, 0.9, 1.0]),
    k=st.sampled_from([1, 10, 150, 2000]),
)
def test_lists_equal_a_plain_sort(seed, n_items, levels, eligible_share, silent_share, k):
    rng = np.random.default_rng(seed)
    scores = (rng.integers(levels, size=(4, n_items)) - levels // 2).astype(np.float32)
    scores[rng.random(scores.shape) < silent_share] = np.nan
    ids = [f"id{number}" for number in rng.permutation(n_items)]
    eligible = rng.random(n_items) < eligible_share
    popularity = (rng.integers(4, size=n_items) / 3).astype(np.float32)
    seen = rng.random(scores.shape) < rng.random((4, 1))
    cells = Rows.of_table(np.where(seen, np.arange(n_items), -1), np.ones(seen.shape))
    consumed = rng.random(len(cells.columns)) < 0.8
    query = Histories(np.arange(4, dtype=np.int32), cells, cells.values, consumed)
    model = Table(None, "clicks", {"scores": scores})

    lists = rank(model, query, Shelf.of(eligible, np.argsort(ids).astype(np.int32), popularity), k)

    for user in range(4):
        barred = set(cells.columns[cells.span(user)][consumed[cells.span(user)]])
        open_items = [item for item in range(n_items) if eligible[item] and item not in barred]
        silent = np.isnan(scores[user])
        worth = np.where(silent, popularity, scores[user])
        expected = sorted(open_items, key=lambda item: (silent[item], -worth[item], ids[item]))[:k]
        span = lists.rows.span(user)
        assert lists.rows.columns[span].tolist() == expected
        assert np.all(np.diff(lists.rows.values[span]) <= 0)
        labels = ["popular" if silent[item] else "table" for item in expected]
        assert lists.sources(model, query)[span].tolist() == labels
