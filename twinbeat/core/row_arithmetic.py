"""Arithmetic on the rows of tables, for use inside kernels.

A row is named by its table and its number, which is made unsigned to spare numba's test for
negative indices.
"""

import numpy as np

from twinbeat.core.kernels import inline_kernel
from twinbeat.core.rows import Floats


@inline_kernel
def dot(one: Floats, row: int, other: Floats, other_row: int) -> np.float32:
    """one[row] · other[other_row]"""
    total = np.float32(0)
    for axis in range(one.shape[1]):
        total += one[np.uint64(row), axis] * other[np.uint64(other_row), axis]
    return total


@inline_kernel
def add(target: Floats, row: int, source: Floats, source_row: int, scale: np.float32) -> None:
    """target[row] += scale · source[source_row]"""
    for axis in range(target.shape[1]):
        target[np.uint64(row), axis] += scale * source[np.uint64(source_row), axis]


@inline_kernel
def clear(table: Floats, row: int) -> None:
    for axis in range(table.shape[1]):
        table[np.uint64(row), axis] = 0
