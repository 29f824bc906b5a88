import numpy as np

from twinbeat.core.rows import Rows
from twinbeat.models.siamese.pairs import Pairs, training_set_of


def visits(items):
    """Visits of two items each, one a day."""
    ages = np.repeat(np.arange(len(items))[::-1], 2)
    return Rows.of_lengths(np.full(len(items), 2), items.ravel(), ages)


def test_pairs_are_drawn_as_often_as_they_weigh():
    pairs = Pairs(np.array([[0, 1, 2], [3, 4, 5]], np.int32), np.array([1.0, 3.0, 6.0]))
    sources, targets = pairs.draw(1000, np.random.default_rng(0))
    assert np.bincount(sources).tolist() == [100, 300, 600]
    assert (targets == sources + 3).all()


def test_the_newest_pairs_and_some_whole_items_are_held_out_of_training():
    items = np.arange(4000).reshape(-1, 2)
    examples = training_set_of(
        visits(items), np.ones(4000, bool), 60, 10**6, np.random.default_rng(0)
    )
    held, trained = set(examples.held_out[0]), set(examples.training.ends[0])
    assert not held & trained
    assert held | trained == set(items[:, 0])
    assert held >= set(items[-50:, 0])
    assert min(held) < 2000


def test_only_the_newest_pairs_of_described_items_are_kept():
    items = np.arange(4000).reshape(-1, 2)
    examples = training_set_of(
        visits(items), np.arange(4000) != 3999, 60, 100, np.random.default_rng(0)
    )
    assert examples.items.tolist() == list(range(3798, 3998))
