import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.data.histories import Histories
from twinbeat.data.query import Query
from twinbeat.data.recency import newer_entries, recency
from twinbeat.models.embedded import _contributions, _faded

RNG = np.random.default_rng(0)
CELLS = Rows.of_lengths(np.array([3, 0, 30, 1]), RNG.permutation(34), RNG.random(34))


@pytest.mark.parametrize("exponent", [0.0, -0.5])
def test_fading_equals_a_plain_calculation(exponent):
    from_end = newer_entries(CELLS) + 1
    expected = CELLS.with_values(CELLS.values * from_end**exponent).where(from_end <= 20)
    for found, wanted in zip(_faded(CELLS, 20, exponent), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-6)


def test_recency_equals_a_plain_calculation():
    ages = 99 * RNG.random(34, np.float32)
    histories = Histories(np.arange(4, dtype=np.int32), CELLS, ages, ages > 0)
    earlier = np.maximum(ages - ages[CELLS.starts[CELLS.owners + 1] - 1], 0)
    expected = ((1 + newer_entries(CELLS) / 4) * (1 + earlier / 30)) ** -0.5
    np.testing.assert_allclose(recency(histories, 4, 30), expected, rtol=1e-6)


def test_contributions_equal_a_plain_calculation():
    listed, taken = (RNG.normal(size=(n, 200)).astype(np.float32) for n in (20, 34))
    listed[3] = taken[5] = 0
    closeness = listed @ taken.T
    lengths = np.outer(*(np.linalg.norm(side, axis=1) for side in (listed, taken)))
    close = closeness >= np.maximum(0.1 * lengths, 0.5 * closeness.max(axis=1, keepdims=True))
    shares = closeness * close * CELLS.values
    order = np.argsort(-shares, axis=1)
    shares = np.take_along_axis(shares, order, 1)
    expected = Rows.of_table(np.where(shares > 0, CELLS.columns[order], -1), shares)
    for found, wanted in zip(_contributions(listed, taken, *CELLS[1:]), expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-4)


def test_only_a_remembering_query_keeps_what_a_model_made_of_it():
    query, calls = Query.about(np.zeros(1, np.int32)), []
    remembering = query.remembering()
    for each in (remembering, remembering, query, query, remembering.take(np.zeros(1, int))):
        each.once(RNG, calls.append)
    remembering.once(CELLS, calls.append)
    assert len(calls) == 5
