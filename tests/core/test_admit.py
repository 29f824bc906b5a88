import numpy as np
import pytest

from twinbeat.core.top_k import GLANCE, admit, key_of, level_of, position_of, score_of


def test_keys_sort_by_score_then_position_and_give_both_back():
    scores = np.float32([-np.inf, -3e38, -1, -1e-45, 0, 1e-45, 1, 3e38, np.inf])
    pairs = [(score, position) for score in scores for position in (2**31 - 1, 1, 0)]
    keys = [key_of(level_of(score), position) for score, position in pairs]
    assert keys == sorted(set(keys))
    assert [(score_of(key), position_of(key)) for key in keys] == pairs


@pytest.mark.parametrize("count", [0, 1, 20, 2000])
@pytest.mark.parametrize("pieces", [1, 7, 100])
@pytest.mark.parametrize("late_ties", [False, True])
def test_admitting_in_pieces_agrees_with_sorting(count, pieces, late_ties):
    rng = np.random.default_rng(count)
    levels, positions = rng.integers(-9, 9, 1000, np.int32), rng.permutation(1000)
    room = 2 * count + GLANCE
    keys, size, floor = np.zeros(room + 1, np.int64), 0, key_of(-10, 0)
    for piece in np.array_split(positions, pieces):
        size, floor = admit(piece, levels[piece], count, keys, size, floor, late_ties)
    kept = [position_of(key) for key in np.sort(keys[:size])[::-1]]
    expected = np.argsort(-levels, kind="stable")[:count].tolist()
    assert levels[kept].tolist() == levels[expected].tolist()
    assert kept == expected or not late_ties
    assert keys[room] == 0
