"""Hashes that are the same in every process and version, since fitted models depend on them."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Rows

Keys = NDArray[np.uint64]
KEY_BITS = 22
SKETCH_COPIES = 4


def hash_texts(texts: pl.Series, most_bytes: int = 1 << 30) -> Keys:
    """A key for the first `most_bytes` of each text."""
    if texts.is_empty():
        return np.empty(0, np.uint64)
    array = texts.rechunk().to_arrow().cast(pa.large_string())
    _, offsets, content = array.buffers()
    starts = np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1]
    return _fnv1a(starts.copy(), np.frombuffer(content, np.uint8).copy(), most_bytes)


def combine(keys: NDArray[Any], others: NDArray[Any] | int) -> Keys:
    """A key for each ordered pair of whole numbers, by SplitMix64's finaliser."""
    mixed: Keys = keys.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    mixed = mixed + np.asarray(others).astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed


def buckets(keys: NDArray[Any], field: int) -> Keys:
    """Keys as numbers below 2 ** KEY_BITS, which differ from field to field."""
    return combine(keys, field) >> np.uint64(64 - KEY_BITS)


@kernel
def _fnv1a(starts: Offsets, content: NDArray[np.uint8], most_bytes: int) -> Keys:
    keys = np.empty(len(starts) - 1, np.uint64)
    for text in range(len(keys)):
        key = np.uint64(0xCBF29CE484222325)
        for byte in range(starts[text], min(starts[text + 1], starts[text] + most_bytes)):
            key = (key ^ np.uint64(content[byte])) * np.uint64(0x100000001B3)
        keys[text] = key
    return keys


@kernel
def add_sketch(tokens: Rows, sketches: Floats) -> None:
    """Add ± each token's value on a few axes, which keeps dot products apart from some noise."""
    width = sketches.shape[1]
    for row in range(len(sketches)):
        for entry in range(tokens.starts[row], tokens.starts[row + 1]):
            state = np.int64(tokens.columns[entry])
            for _ in range(SKETCH_COPIES):
                state = ((state ^ (state >> 15)) * 0x45D9F3B + 1) & 0xFFFFFFFF
                sign = 1 - (state >> 14 & 2)
                sketches[row, (state >> 16) * width >> 16] += sign * tokens.values[entry]
