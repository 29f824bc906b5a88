import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.core.top_k import best_of_rows


@pytest.mark.parametrize("count", [0, 1, 2, 10, 100, 1000])
@pytest.mark.parametrize("arrange", [np.asarray, np.sort, lambda scores: np.sort(scores)[::-1]])
def test_agrees_with_sorting_among_ties_zeros_and_negatives(count, arrange):
    random = np.random.default_rng(count)
    lengths = np.append(np.arange(25), random.integers(0, 900, 25))
    columns = np.concatenate([random.permutation(length) for length in lengths])
    rows = Rows.of_lengths(lengths, columns, arrange(random.integers(-5, 30, len(columns)) / 4))
    best = best_of_rows(rows, count)
    for row in range(rows.height):
        offered, kept = (
            sorted(zip(-table.values[table.span(row)], table.columns[table.span(row)], strict=True))
            for table in (rows, best)
        )
        assert kept == [pair for pair in offered if pair[0] < 0][:count]
