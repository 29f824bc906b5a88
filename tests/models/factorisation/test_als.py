import numpy as np

from tests.models.logs import fitted, log, scores, two_tastes
from twinbeat.models.fitting import place

TAKEN = two_tastes()
USERS, ITEMS = np.nonzero(TAKEN)


def test_it_finds_the_planted_tastes():
    data = log(USERS, ITEMS)
    model = fitted("als", data, dimensions=4)
    for query in (data.histories, None):
        for row, found in enumerate(scores(model, query, 20)):
            assert found[row % 2 :: 2].min() > found[1 - row % 2 :: 2].max()


def test_a_history_is_solved_with_confidence_from_its_values():
    counts = np.random.default_rng(0).integers(0, 500, len(USERS))
    data = log(USERS, ITEMS, values=counts, kind="counts")
    model = fitted("als", data, dimensions=8)
    weights = (10 * np.log1p(counts) / np.log1p(counts).mean())[USERS == 0]
    taken = model.vectors_of(np.arange(data.n_items))[TAKEN[0]]
    expected = np.linalg.solve(np.eye(8) + taken.T * weights @ taken, (1 + weights) @ taken)
    np.testing.assert_allclose(model.history_vectors(data.histories)[0], expected, atol=1e-4)


def test_a_new_item_is_placed_by_its_users_until_its_events_are_removed():
    before, after = log(USERS, ITEMS), log([*USERS, 0, 2, 4], [*ITEMS, 20, 20, 20])
    model = place(fitted("als", before), after, before.last_serial)
    found = scores(model, None, 21)[20, :20]
    assert found[::2].min() > found[1::2].max()
    model = place(model, after.keeping(after.events.item < 20), after.last_serial)
    assert np.isnan(scores(model, None, 21)[:, 20]).all()
