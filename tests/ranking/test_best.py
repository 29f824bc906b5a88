import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.ranking.best import best_of
from twinbeat.ranking.inventory import Inventory

ITEMS = 900
SCORES = np.float32([np.nan, np.inf, -np.inf, -3e38, -2, -0.5, -0.0, 0.0, 0.5, 2])


@pytest.mark.parametrize("size", [1, 5, 100, 1000])
def test_agrees_with_sorting_by_score_and_then_id(size):
    rng = np.random.default_rng(size)
    by_text = rng.permutation(ITEMS).astype(np.int32)
    inventory = Inventory.of(rng.random(ITEMS) < 0.8, by_text, np.ones(ITEMS, np.float32))
    lengths = np.append(np.arange(10), rng.integers(0, ITEMS, 30))
    columns = np.concatenate([rng.permutation(ITEMS + 2)[:length] - 1 for length in lengths])
    scored = Rows.of_lengths(lengths, columns, rng.choice(SCORES, len(columns)))
    barred = rng.integers(ITEMS, size=(len(lengths), 20))

    best, settled = best_of(scored, Rows.of_table(barred, barred), inventory, size)

    for row in range(scored.height):
        items, scores = scored.columns[scored.span(row)], scored.values[scored.span(row)]
        finite = np.isfinite(scores)
        usable = np.flatnonzero(
            finite & np.isin(items, np.setdiff1d(inventory.fillers, barred[row]))
        )
        order = usable[np.lexsort((inventory.text_rank[items[usable]], -scores[usable]))][:size]
        assert best.columns[best.span(row)].tolist() == items[order].tolist()
        assert best.values[best.span(row)].tolist() == scores[order].tolist()
        assert settled[row] == (len(order) == size and scores[order[-1]] > scores[finite].min())


@pytest.mark.parametrize("size", [2, 4, 9])
def test_a_model_that_repeats_an_item_brings_in_no_other(size):
    inventory = Inventory.of(np.ones(9, np.bool_), np.arange(9, dtype=np.int32), np.ones(9, "f"))
    scored = Rows.of_lengths(np.array([5]), np.array([3, 7, 3, 3, 5]), np.array([2, 3, 2, 2, 1]))
    best = best_of(scored, scored.take(np.array([-1])), inventory, size)[0].columns.tolist()
    assert best == [7, 3, 3, 3, 5][: max(len(best), 1)]
