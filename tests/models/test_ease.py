import numpy as np
import pytest

from tests.models.logs import fitted, links, log, scores, two_tastes
from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import Rows
from twinbeat.models.ease import inversion
from twinbeat.models.ease.autoencoder import primal_links, spectral_links
from twinbeat.models.ease.ease import PAIR_SHARE
from twinbeat.models.fitting import place


def regressions(matrix, ridge):
    """One ridge regression for each item, without the closed form."""
    width = matrix.shape[1]
    weights = np.zeros((width, width))
    for item in range(width):
        others = np.arange(width) != item
        gram = matrix[:, others].T @ matrix[:, others] + ridge * np.eye(width - 1)
        weights[others, item] = np.linalg.solve(gram, matrix[:, others].T @ matrix[:, item])
    return weights


@pytest.mark.parametrize(("users", "items"), [(200, 70), (12, 150)], ids=["primal", "dual"])
def test_links_are_ridge_regressions_on_presence(users, items):
    taken = two_tastes(users, items)
    taken[0] = True
    ratings = np.random.default_rng(0).integers(0, 6, taken.sum())
    model = fitted("ease", log(*np.nonzero(taken), values=ratings, kind="ratings"))
    taken[taken] = ratings >= 2  # The others are dislikes.
    expected = regressions(taken * 1.0, model.fitted.ridge)
    np.testing.assert_allclose(links(model, items), expected, atol=1e-6)


def test_the_strongest_links_are_kept_whatever_their_sign():
    data = log(*np.nonzero(np.random.default_rng(0).random((60, 20)) < 0.3))
    full = links(fitted("ease", data, regularisation=0.01), 20)
    strongest = np.abs(full) >= np.sort(np.abs(full))[:, [-5]]
    kept = links(fitted("ease", data, regularisation=0.01, links=5), 20)
    assert (kept < 0).any()
    np.testing.assert_array_equal(kept, full * strongest)


def test_age_fades_the_fit_and_the_history():
    users, items = np.random.default_rng(0).permutation(np.argwhere(two_tastes())).T
    days = np.linspace(0, 9000, len(users))
    data = log(users, items, days)
    model = fitted("ease", data)
    ages = days[-1] - days
    fade = 0.02 + 0.5 ** (ages / ages.mean())
    matrix, weights = np.zeros((2, 60, 20))
    matrix[users, items] = np.sqrt(fade / fade.mean())
    for user in range(60):
        own = days[users == user]
        newer = np.arange(len(own))[::-1]
        weights[user, items[users == user]] = (
            (1 + newer / 4) * (1 + (own[-1] - own) / 365)
        ) ** -0.5
    expected = weights @ regressions(matrix, model.fitted.ridge)
    found = np.nan_to_num(scores(model, data.histories, 20))
    np.testing.assert_allclose(found, expected.clip(0), atol=1e-6)


def test_without_times_a_history_counts_by_its_values_alone():
    data = log([0, 0, 0, 1], [0, 1, 2, 0], values=[0, 2, 4, 2], kind="ratings")
    assert fitted("ease", data).weights(data.histories).tolist() == [0.25, 1, 2, 1]


def test_past_the_memory_budget_the_busiest_are_exact_and_the_rest_are_paired():
    taken = two_tastes(200) * 1.0
    taken[50:, 8:] = 0
    model = fitted("ease", log(*np.nonzero(taken)), memory_mb=8 * 8 * 4 / 2**20)
    ridge, gram = model.fitted.ridge, taken.T @ taken
    expected = PAIR_SHARE * gram / (gram.diagonal()[:, None] + ridge) * (1 - np.eye(20))
    expected[:8, :8] = regressions(taken[:, :8], ridge)
    np.testing.assert_allclose(links(model, 20), expected, atol=1e-6)


def test_a_new_item_is_linked_both_ways_until_its_events_are_removed():
    users, items = np.nonzero(two_tastes())
    before, after = log(users, items), log([*users, 0, 2, 4], [*items, 20, 20, 20])
    model = place(fitted("ease", before), after, before.last_serial)
    table = links(model, 21)
    for side in (table[20, :20], table[:20, 20]):
        assert side[::2].any()
        assert not side[1::2].any()
    without = place(model, after.keeping(after.events.item < 20), after.last_serial)
    assert not len(without.placed.links.columns)


def test_anonymous_visits_count_as_users():
    visits, items = np.nonzero(two_tastes())
    days = np.arange(len(items))
    anonymous = log(np.where(visits < 30, -1, visits), items, days, sessions=visits)
    one, other = (links(fitted("ease", data), 20) for data in (anonymous, log(visits, items, days)))
    np.testing.assert_allclose(one, other, atol=1e-6)


@pytest.mark.parametrize("size", [1, 7, 8, 75])
def test_the_inverse_by_tiles_equals_numpys(monkeypatch, size):
    monkeypatch.setattr(inversion, "TILE", 8)
    table = np.random.default_rng(size).random((100, size), np.float32)
    matrix = table.T @ table + np.eye(size, dtype=np.float32)
    expected = np.linalg.inv(matrix.astype(float))
    inversion.invert(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-5)


def test_items_that_cannot_be_told_apart_are_refused():
    twins = Rows.repeating(np.arange(2), np.ones(2), 64)
    with pytest.raises(SettingsError, match="regularisation"):
        primal_links(twins, 2, ridge=1e-9)


def ten_tastes():
    """Everyone also takes item 0."""
    alike = np.subtract.outer(np.arange(3000), np.arange(600)) % 10 == 0
    taken = np.random.default_rng(0).random(alike.shape) < 0.002 + 0.2 * alike
    taken[:, 0] = True
    return Rows.of_table(np.where(taken, np.arange(600), -1), taken)


def test_spectral_links_are_close_to_exact_ones_on_any_number_of_threads(monkeypatch):
    rows, found = ten_tastes(), []
    for threads in ("1", "3"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        found.append(spectral_links(rows, 600, 400.0)(slice(0, 600)) * (1 - np.eye(600)))
    exact = primal_links(rows, 600, 400.0)(slice(0, 600)) * (1 - np.eye(600))
    assert np.array_equal(*found)
    assert (np.linalg.norm(found[0] - exact, axis=0) < 0.1 * np.linalg.norm(exact, axis=0)).all()


def test_a_ridge_that_is_small_beside_the_spectrum_needs_the_inverse():
    assert spectral_links(ten_tastes(), 600, 40.0) is None
