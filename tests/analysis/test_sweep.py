import numpy as np
import pytest

from tests.models.c5.reference import random_table
from tests.models.c5.test_c5 import dataset, predicted, trained
from tests.models.c5.test_shrinking import checkerboard
from twinbeat.analysis.sweep import HeldOutCells, Sweep, clusterings, sweep
from twinbeat.core.errors import SettingsError
from twinbeat.models.c5.c5 import C5Settings


@pytest.mark.parametrize("kind", ["ratings", "clicks"])
def test_the_planted_counts_win(kind):
    table, clean = checkerboard()
    if kind == "clicks":
        table = np.where((clean > np.median(clean)) & ~np.isnan(table), 1, np.nan)
    found = sweep(dataset(table, kind), [1, 3], [1, 4], C5Settings(), seeds=8, seed=0)
    assert (found.best.item_clusters, found.best.user_clusters) == (3, 4)
    assert found.best.mae < 0.95 * found.biases_mae
    assert len(found.cells) == 4
    assert (found.svd_mae is None) == (kind == "clicks")


def test_a_cell_is_the_error_of_a_model_that_never_saw_the_held_out_cells():
    table = checkerboard()[0]
    data, blanked = dataset(table, "ratings"), table.copy()
    _, users, items, _ = HeldOutCells.of(data, 0)
    blanked[users, items] = np.nan
    answers = predicted(trained(blanked, form="shrunk"), blanked, users, items).values
    found = sweep(data, [3], [4], C5Settings(), seeds=8, seed=0)
    assert found.best.mae == pytest.approx(np.abs(answers - table[users, items]).mean())
    assert found.held_out_cells == len(users)


@pytest.mark.parametrize("kind", ["ratings", "clicks"])
@pytest.mark.parametrize("table", [random_table(0, (8, 8)), np.full((2, 2), np.nan)])
def test_too_little_data_gives_an_empty_sweep(table, kind):
    assert sweep(dataset(table, kind), [2], [2], C5Settings(), 2, 0) == Sweep()


def test_impossible_counts_are_refused():
    with pytest.raises(SettingsError, match="item_clusters"):
        sweep(dataset(random_table(0), "ratings"), [0], [2], C5Settings(), 2, 0)


def test_seeds_agree_on_planted_clusters():
    settings = C5Settings(user_clusters=4, item_clusters=3)
    found = clusterings(dataset(checkerboard()[0], "ratings"), settings, seeds=3, seed=0)
    assert [len(set(zip(items, np.arange(150) % 3, strict=True))) for _, items in found] == [3] * 3
