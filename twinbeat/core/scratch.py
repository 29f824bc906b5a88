"""Zeros that outlast a query, which would otherwise pay for clearing one for every user or item."""

import threading
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Scratch(threading.local):
    """Each thread has its own. A kernel clears just what it touched."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._zeros = np.zeros(0, dtype)

    def zeros(self, at_least: int) -> NDArray[Any]:
        if len(self._zeros) < at_least:
            self._zeros = np.zeros(at_least, self._zeros.dtype)
        return self._zeros


TOTALS = Scratch(np.float32)
SLOTS = Scratch(np.int32)
