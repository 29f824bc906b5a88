import numpy as np

from twinbeat.models.factorisation.packed import Packed


def test_vectors_of_any_size_come_back_to_within_half_a_step():
    sizes = np.array([0, 1e-20, 1e-3, 1, 1e30], np.float32)[:, None]
    vectors = np.random.default_rng(0).standard_normal((5, 43), np.float32) * sizes
    packed = Packed.zeros(7, 43)
    packed.write(slice(1, 6), vectors)
    steps = np.abs(vectors).max(axis=1, keepdims=True) / 32767
    assert (np.abs(packed.read(slice(1, 6)) - vectors) <= 0.51 * steps).all()
    assert not packed.read(slice(None))[[0, 1, 6]].any()
