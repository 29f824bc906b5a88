"""Vectors in half the memory: 16-bit whole numbers, and a scale for each vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.rows import Floats
from twinbeat.models.factorisation.aligned import aligned_zeros

Codes = NDArray[np.int16]
LARGEST_CODE = 32767


class Packed(NamedTuple):
    codes: Codes
    scales: Floats

    @staticmethod
    def zeros(height: int, width: int) -> "Packed":
        return Packed(aligned_zeros(height, width, np.int16), np.zeros(height, np.float32))

    def read(self, rows: slice) -> Floats:
        return _unpack(self.codes[rows], self.scales[rows])

    def write(self, rows: slice, vectors: Floats) -> None:
        _pack(vectors, self.codes[rows], self.scales[rows])


@vector_kernel
def _pack(vectors: Floats, codes: Codes, scales: Floats) -> None:
    """scale = max |vector| / LARGEST_CODE, and codes = vector / scale, rounded."""
    bits = vectors.view(np.int32)  # Sizes sort as their bits do, and whole numbers vectorise.
    for row in range(len(vectors)):
        largest = np.int32(0x0D000000)  # About 1e-30, so that a vector of zeros has a scale too.
        for axis in range(vectors.shape[1]):
            largest = max(largest, np.int32(bits[row, axis] & 0x7FFFFFFF))
        scales[row] = np.int32(largest).view(np.float32) / np.float32(LARGEST_CODE)
        factor = np.float32(1) / scales[row]
        for axis in range(vectors.shape[1]):
            codes[row, axis] = np.int32(np.rint(vectors[row, axis] * factor))


@vector_kernel
def _unpack(codes: Codes, scales: Floats) -> Floats:
    """vector = scale · codes"""
    vectors = np.empty(codes.shape, np.float32)
    for row in range(len(codes)):
        scale = scales[row]
        for axis in range(codes.shape[1]):
            vectors[row, axis] = scale * np.float32(codes[row, axis])
    return vectors
