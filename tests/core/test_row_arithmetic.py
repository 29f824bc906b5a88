import numpy as np
import pytest

from twinbeat.core.row_arithmetic import add, clear, dot


@pytest.mark.parametrize("width", [1, 3, 16, 33, 75])
def test_equals_plain_numpy_and_leaves_the_other_rows_alone(width):
    one, other = np.random.default_rng(width).standard_normal((2, 4, width), np.float32)
    assert dot(one, 1, other, 2) == pytest.approx(one[1] @ other[2], abs=1e-5)
    expected = one.copy()
    expected[1] += 0.3 * other[2]
    expected[2] = 0
    add(one, 1, other, 2, np.float32(0.3))
    clear(one, 2)
    np.testing.assert_allclose(one, expected, atol=1e-6)
