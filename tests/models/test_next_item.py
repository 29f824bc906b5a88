import numpy as np
import pytest

from tests.models.logs import fitted, links, log, scores
from twinbeat.models.fitting import place

WIDTH = 60
VISITS = np.repeat(np.arange(80), 6)
ITEMS = np.concatenate([np.random.default_rng(n).permutation(WIDTH)[:6] for n in range(80)])


def counted(visits, items, fade, width=WIDTH):
    steps = np.zeros((width, width))
    for later in range(len(items)):
        for gap in range(1, min(later, 3) + 1):
            if visits[later - gap] == visits[later]:
                steps[items[later - gap], items[later]] += fade[later] / gap
    steps = steps + 0.3 * steps.T
    return steps / (steps.sum(axis=1, keepdims=True) + 50)


@pytest.mark.parametrize("days", [None, np.linspace(0, 9000, len(ITEMS))])
def test_shares_and_scores_agree_with_plain_counting(days):
    data = log(VISITS, ITEMS, days, sessions=VISITS)
    model = fitted("next-item", data, window=3)
    fade = np.ones(len(ITEMS)) if days is None else 0.02 + 0.5 ** (0.5 * days[::-1] / days.mean())
    expected = counted(VISITS, ITEMS, fade / fade.mean())
    np.testing.assert_allclose(links(model, WIDTH), expected, 1e-5)
    first = np.nan_to_num(scores(model, data.histories, WIDTH)[0])
    np.testing.assert_allclose(first, 1 / (1 + np.arange(6)[::-1] / 2) @ expected[ITEMS[:6]], 1e-5)


def test_refreshes_equal_a_new_count_and_store_only_the_rows_that_changed():
    visits, items = list(VISITS), list(ITEMS)
    data = log(visits, items, sessions=visits)
    model = fitted("next-item", data, window=3)
    assert not len(model.placed.links.columns)
    for more_visits, more_items in (([79], [WIDTH]), ([80, 80, 80], [1, WIDTH, 2]), ([], [])):
        visits, items, seen = visits + more_visits, items + more_items, data.last_serial
        data = log(visits, items, sessions=visits)
        model = place(model, data, seen)
        expected = counted(visits, items, np.ones(len(items)), WIDTH + 1)
        np.testing.assert_allclose(links(model, WIDTH + 1), expected, 1e-5)
        assert model.placed.recounted.sum() < WIDTH


def test_a_removed_event_leaves_no_step():
    data = log([0, 0, 0, 1, 1], [0, 1, 2, 3, 4])
    left = data.keeping(data.events.item != 1)
    model = place(fitted("next-item", data), left, data.last_serial)
    np.testing.assert_array_equal(links(model, 5), links(fitted("next-item", left), 5))
