import numpy as np
import pytest

from twinbeat.core.rows import Rows
from twinbeat.models.factorisation.power_iteration import multiply_by_gram, power_iterate


def sparse(table):
    return Rows.of_table(np.where(table > 0, np.arange(table.shape[1]), -1), table)


@pytest.mark.parametrize("width", [1, 32, 75])
def test_the_product_equals_plain_numpy(width):
    rng = np.random.default_rng(width)
    table = (rng.random((50, 40)) < np.linspace(0, 0.5, 50)[:, None]) * rng.uniform(1, 3, (50, 40))
    vectors = rng.standard_normal((40, width), np.float32)
    expected = table.T @ table @ vectors
    multiply_by_gram(sparse(table), vectors)
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


@pytest.mark.parametrize("width", [3, 100], ids=["narrow", "wider than the items"])
def test_items_of_one_group_come_together(width):
    rng = np.random.default_rng(0)
    table = (np.add.outer(np.arange(600), np.arange(30)) % 3 == 0) & (rng.random((600, 30)) < 0.7)
    vectors = rng.standard_normal((30, width), np.float32)
    power_iterate(sparse(table * 1.0), vectors, 3, lambda own, _: np.ones(len(own)))
    closeness, alike = vectors @ vectors.T, np.subtract.outer(*[np.arange(30)] * 2) % 3 == 0
    assert np.isfinite(closeness).all()
    assert (closeness * alike).sum(axis=1).min() > 5 * np.abs(
        (closeness * ~alike).sum(axis=1)
    ).max()
