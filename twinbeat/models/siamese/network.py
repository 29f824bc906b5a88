"""The encoder that both sides of a pair share.

s = Σ value · table[input]               over the item's inputs
z = s[:width] + relu(s[width:]) · mixer  the second term is the hidden layer, if any
vector = z / √(1 + |z|²)                 shorter than 1, and short when little is known
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import vector_kernel
from twinbeat.core.prefetch import prefetch
from twinbeat.core.row_arithmetic import add
from twinbeat.core.rows import Floats, Rows

SPREAD = 0.1
READ_AHEAD = 12


class Encoded(NamedTuple):
    vectors: Floats
    shrinkage: Floats
    """1 / √(1 + |z|²), which the gradient needs, as it does `hidden`."""
    hidden: Floats


class Network(NamedTuple):
    table: Floats
    mixer: Floats

    @staticmethod
    def random(inputs: int, dimensions: int, hidden: int, rng: np.random.Generator) -> "Network":
        table = rng.standard_normal((inputs, dimensions + hidden), np.float32)
        table *= SPREAD / dimensions**0.5
        mixer = rng.standard_normal((hidden, dimensions), np.float32) / dimensions**0.5
        return Network(table, mixer)

    def encode(self, inputs: Rows) -> Encoded:
        sums = np.zeros((inputs.height, self.table.shape[1]), np.float32)
        _sum_rows(inputs, self.table, sums)
        width = self.mixer.shape[1]
        hidden = np.maximum(sums[:, width:], 0)
        outputs = np.ascontiguousarray(sums[:, :width])
        if len(self.mixer):
            outputs += hidden @ self.mixer
        vectors = np.empty((inputs.height, width), np.float32)
        shrinkage = np.empty(inputs.height, np.float32)
        _shrink(outputs, vectors, shrinkage)
        return Encoded(vectors, shrinkage, hidden)

    def backward(self, encoded: Encoded, by_vector: Floats) -> tuple[Floats, Floats]:
        """The gradients by each item's s and by the mixer, from that by its vector."""
        by_output = np.empty_like(by_vector)
        _unshrink(encoded.vectors, encoded.shrinkage, by_vector, by_output)
        if not len(self.mixer):
            return by_output, self.mixer
        by_hidden = (by_output @ self.mixer.T) * (encoded.hidden > 0)
        return np.hstack([by_output, by_hidden]), encoded.hidden.T @ by_output


@vector_kernel
def _sum_rows(inputs: Rows, table: Floats, sums: Floats) -> None:
    """sums += inputs · table"""
    starts, columns, values = inputs
    last = starts[-1] - 1
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            prefetch(table, columns[min(entry + READ_AHEAD, last)])
            add(sums, row, table, columns[entry], values[entry])


@vector_kernel
def _shrink(outputs: Floats, vectors: Floats, shrinkage: Floats) -> None:
    """vector = z · shrinkage, with shrinkage = 1 / √(1 + |z|²)"""
    for row in range(len(vectors)):
        square = np.float32(1)
        for axis in range(vectors.shape[1]):
            square += outputs[row, axis] * outputs[row, axis]
        shrinkage[row] = factor = np.float32(1) / np.sqrt(square)
        for axis in range(vectors.shape[1]):
            vectors[row, axis] = outputs[row, axis] * factor


@vector_kernel
def _unshrink(vectors: Floats, shrinkage: Floats, by_vector: Floats, by_output: Floats) -> None:
    """by_output = (by_vector - vector (vector · by_vector)) · shrinkage"""
    for row in range(len(vectors)):
        along, factor = np.float32(0), shrinkage[row]
        for axis in range(vectors.shape[1]):
            along += vectors[row, axis] * by_vector[row, axis]
        for axis in range(vectors.shape[1]):
            by_output[row, axis] = (by_vector[row, axis] - along * vectors[row, axis]) * factor
