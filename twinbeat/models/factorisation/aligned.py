"""Tables whose rows are read in no order, and so should span few cache lines."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from twinbeat.core.prefetch import CACHE_LINE


def aligned_zeros(height: int, width: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line."""
    memory = np.zeros(height * width + CACHE_LINE, dtype)
    skip = -memory.ctypes.data % CACHE_LINE // memory.itemsize
    return memory[skip : skip + height * width].reshape(height, width)
