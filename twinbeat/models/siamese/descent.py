"""Steps of AdaGrad, with one accumulator for each row of weights, on the rows a batch touches."""

import numpy as np

from twinbeat.core.kernels import kernel, spans, vector_kernel
from twinbeat.core.row_arithmetic import add, clear, dot
from twinbeat.core.rows import Doubles, Floats, Positions, Rows
from twinbeat.models.siamese.loss import softmax_loss
from twinbeat.models.siamese.network import Network

BATCH = 256
FIRST_SQUARE = 1.0


class Descent:
    """Trains `network` in place. Pairs are two rows, sources and targets, of rows of `inputs`."""

    def __init__(self, network: Network, inputs: Rows, dropout: float) -> None:
        self.network, self.inputs, self.dropout = network, inputs, dropout
        room = 2 * BATCH * int(inputs.lengths.max(initial=0))
        self._batch = Rows.of_lengths(np.zeros(2 * BATCH, int), np.zeros(room), np.zeros(room))
        self._squares = np.full(len(network.table), FIRST_SQUARE, np.float32)
        self._mixer_squares = np.full((len(network.mixer), 1), FIRST_SQUARE, np.float32)
        self._newest = np.full(len(network.table), -1, np.int32)
        self._links = np.empty((2, room), np.int32)
        self._gradient = np.zeros_like(network.table[:1])

    def run(
        self, pairs: Positions, frequencies: Floats, rates: tuple[float, float], salt: int
    ) -> float:
        """One pass, with the rate going from the first to the second. Returns the mean loss."""
        batches, total = spans(pairs.shape[1], BATCH), 0.0
        schedule: Doubles = np.linspace(*rates, len(batches), endpoint=False)
        for batch, rate in zip(batches, schedule.tolist(), strict=True):
            items = pairs[:, batch].ravel()
            inputs = self._batch._replace(starts=self._batch.starts[: len(items) + 1])
            _gather(self.inputs, items, self.dropout if rate else 0.0, salt + batch.start, inputs)
            encoded = self.network.encode(inputs)
            loss = softmax_loss(items, encoded.vectors, frequencies[items])
            total += loss.total
            if rate:
                gradients = self.network.backward(encoded, loss.by_vector)
                self._step(inputs, *gradients, rate)
        return total / max(pairs.size, 1)

    def _step(self, inputs: Rows, by_sum: Floats, by_mixer: Floats, rate: float) -> None:
        table, mixer = self.network
        _adagrad(
            inputs, by_sum, rate, table, self._squares, self._newest, self._links, self._gradient
        )
        if len(mixer):
            self._mixer_squares += (by_mixer**2).sum(axis=1, keepdims=True)
            mixer -= rate * by_mixer / np.sqrt(self._mixer_squares)


@kernel
def _gather(inputs: Rows, items: Positions, dropout: float, salt: int, batch: Rows) -> None:
    """The items' inputs, each dropped with chance `dropout` and the rest scaled up to match."""
    starts, columns, values = batch
    # Copying first, with nothing to wait for, lets the reads of scattered items overlap.
    size = 0
    for row in range(len(items)):
        first, stop = inputs.starts[items[row]], inputs.starts[items[row] + 1]
        starts[row + 1] = size = size + stop - first
        for entry in range(first, stop):
            columns[size - stop + entry] = entry
    for entry in range(size):
        source = columns[entry]
        columns[entry], values[entry] = inputs.columns[source], inputs.values[source]
    state, size, first = salt, 0, 0
    bar, scale = int(dropout * 65536), np.float32(1 / (1 - dropout))
    for row in range(len(items)):
        for entry in range(first, starts[row + 1]):
            state = state * 6364136223846793005 + 1442695040888963407
            columns[size], values[size] = columns[entry], values[entry] * scale
            size += (state >> 48) & 0xFFFF >= bar
        first, starts[row + 1] = starts[row + 1], size


@vector_kernel
def _adagrad(
    inputs: Rows,
    by_sum: Floats,
    rate: float,
    table: Floats,
    squares: Floats,
    newest: Positions,
    links: Positions,
    gradient: Floats,
) -> None:
    """For each row g of inputsᵀ · by_sum: squares += |g|², then table -= rate · g / √squares.

    Each input's entries are chained through `newest` (all -1 before and after) and `links`, so
    that g is summed in one small buffer and each row of the table is visited once.
    """
    for row in range(len(by_sum)):
        for entry in range(inputs.starts[row], inputs.starts[row + 1]):
            links[0, entry], links[1, entry] = newest[inputs.columns[entry]], row
            newest[inputs.columns[entry]] = entry
    for first in range(inputs.starts[-1]):
        if links[0, first] >= 0:
            continue
        column = inputs.columns[first]
        entry, newest[column] = newest[column], -1
        while entry >= 0:
            add(gradient, 0, by_sum, links[1, entry], inputs.values[entry])
            entry = links[0, entry]
        squares[column] += dot(gradient, 0, gradient, 0)
        add(table, column, gradient, 0, -np.float32(rate) / np.sqrt(squares[column]))
        clear(gradient, 0)
