from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from tests.models.c5 import test_c5
from tests.models.c5.test_c5 import dataset, predicted, refreshed
from tests.models.c5.test_shrinking import checkerboard
from twinbeat.core.rows import UNKNOWN, look_up
from twinbeat.data.query import Query
from twinbeat.flows import retrain
from twinbeat.models.c5.alignment import matching
from twinbeat.models.c5.c5 import C5
from twinbeat.pipeline.releases.active import read_active


@pytest.mark.parametrize("earlier_count", [2, 4, 7])
@pytest.mark.parametrize("seed", range(5))
def test_no_numbering_keeps_more_members(seed, earlier_count):
    random = np.random.default_rng(seed)
    now, before = random.integers(-1, 4, 60), random.integers(-1, earlier_count, 50)

    def kept(numbers):
        return np.sum((np.array(numbers)[now[:50]] == before) & (now[:50] >= 0))

    numbers = matching(now, 4, before)
    assert sorted(numbers) == [0, 1, 2, 3]
    assert kept(numbers) == max(map(kept, permutations(range(4))))


@pytest.mark.parametrize("settings", [{}, {"form": "shrunk"}, {"basis": "C6"}])
def test_numbers_follow_the_last_fit_and_predictions_stay(settings):
    table = checkerboard()[0]
    model = test_c5.trained(table[:220], **settings)
    previous = model.fitted._replace(
        user_clusters=(model.fitted.user_clusters + 1) % 4,
        item_clusters=(model.fitted.item_clusters + 1) % 3,
    )
    renumbered = replace(model, fitted=C5.aligned(model.fitted, previous), placed=None)
    assert np.array_equal(renumbered.fitted.user_clusters, previous.user_clusters)
    assert np.array_equal(renumbered.fitted.item_clusters, previous.item_clusters)
    models = refreshed(model, table), refreshed(renumbered, table)
    pairs, histories = np.indices(table.shape).reshape(2, -1), dataset(table, "ratings").histories
    one, other = (predicted(each, table, *pairs[:, ::7]).values for each in models)
    assert one == pytest.approx(other, abs=1e-12)
    one, other = (np.sort(each.propose(Query(histories), 5).values) for each in models)
    assert one == pytest.approx(other)


def test_a_retrain_keeps_the_numbers_and_ignores_damaged_ones(trained):
    def retrained():
        retrain(trained.root, ["c5"])
        return read_active(trained).models["c5"]

    first = read_active(trained).models["c5"]
    before = first.fitted(trained)["item_clusters"]
    trained.configure(top="seed = 5")
    second = retrained()
    after = second.fitted(trained)["item_clusters"]
    assert second.version != first.version
    renumbered = look_up(matching(after, 15, before), after, UNKNOWN)
    assert np.sum(after == before) == np.sum(renumbered == before)

    (second.folder(trained) / "fitted" / "item_clusters.npy").write_bytes(b"")
    assert retrained().version != second.version
