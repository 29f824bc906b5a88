"""Boosted trees as arrays.

LightGBM grows them. They are stored and evaluated here, because importing it would double the
time that a command takes to answer.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Offsets, Positions, starts_of

MISSING = np.float32(-1e30)
"""Stands for NaN among features, so that a split is one comparison."""
LARGEST = float(np.finfo(np.float32).max)
DEPTH = 5
SPLITS = 2**DEPTH - 1
BLOCK = 128
"""So many rows pass each split together, in SIMD lanes."""
FIRST_MARK = 0x7F80_0001
"""The bits of a NaN, which no leaf is."""


class Splits(NamedTuple):
    """The splits that the trees really have, parents first.

    A row's state is the mark of the split that it has reached, or else the bits of its leaf.
    """

    roots: Positions
    """The state in which a row enters each tree."""
    starts: Offsets
    features: Positions
    thresholds: Floats
    marks: Positions
    lefts: Positions
    rights: Positions
    """The states that a split leads to."""


@dataclass(frozen=True)
class Forest:
    """Complete binary trees, one to a row. Node n has the children 2n + 1 and 2n + 2."""

    features: Positions
    thresholds: Floats
    leaves: Floats

    @staticmethod
    def empty(trees: int = 0) -> Forest:
        return Forest(
            np.zeros((trees, SPLITS), np.int32),
            np.full((trees, SPLITS), LARGEST, np.float32),
            np.zeros((trees, SPLITS + 1), np.float32),
        )

    @staticmethod
    def of(booster: Any) -> Forest:
        """From a LightGBM booster grown with `max_depth=DEPTH`, on features without NaN."""
        trees = booster.dump_model()["tree_info"]
        forest = Forest.empty(len(trees))
        for number, tree in enumerate(trees):
            forest._copy(number, 0, tree["tree_structure"])
        return forest

    def predict(self, table: Floats, last: Floats | None = None) -> Floats:
        """`last` is one more column, which spares the caller a copy of the table."""
        return _sum_of_leaves(self._splits, table, np.empty(0, "f") if last is None else last)

    @cached_property
    def _splits(self) -> Splits:
        real = self.thresholds < LARGEST
        states = np.hstack([np.empty_like(self.features), self.leaves.view(np.int32)])
        for node in reversed(range(SPLITS)):
            states[:, node] = np.where(real[:, node], FIRST_MARK + node, states[:, 2 * node + 1])
        return Splits(
            roots=states[:, 0].copy(),
            starts=starts_of(real.sum(axis=1)),
            features=self.features[real],
            thresholds=self.thresholds[real],
            marks=states[:, :SPLITS][real],
            lefts=states[:, 1::2][real],
            rights=states[:, 2::2][real],
        )

    def _copy(self, tree: int, node: int, source: dict[str, Any]) -> None:
        if "leaf_value" in source:
            while node < SPLITS:
                node = 2 * node + 1
            self.leaves[tree, node - SPLITS] = source["leaf_value"]
            return
        threshold = np.float32(np.clip(source["threshold"], -LARGEST, LARGEST))
        if float(threshold) > source["threshold"]:  # Rounding up would send more rows left.
            threshold = np.nextafter(threshold, np.float32("-inf"))
        self.features[tree, node], self.thresholds[tree, node] = source["split_feature"], threshold
        self._copy(tree, 2 * node + 1, source["left_child"])
        self._copy(tree, 2 * node + 2, source["right_child"])


@kernel
def _sum_of_leaves(splits: Splits, table: Floats, last: Floats) -> Floats:
    """Every row of a block is put to every split, which is quicker than finding its own path."""
    roots, starts, features, thresholds, marks, lefts, rights = splits
    height, width = table.shape
    sums, columns = np.zeros(height + BLOCK, np.float32), np.zeros((width + 1, BLOCK), np.float32)
    states = np.empty(BLOCK, np.int32)
    leaves = states.view(np.float32)
    for first in range(0, height, BLOCK):
        for row in range(min(BLOCK, height - first)):
            for column in range(width):
                columns[column, row] = table[np.uint64(first + row), column]
            columns[width, row] = last[first + row] if len(last) else 0
        for tree, root in enumerate(roots):
            for row in range(BLOCK):
                states[row] = root
            for split in range(np.uint64(starts[tree]), np.uint64(starts[tree + 1])):
                feature, threshold, mark = (
                    np.uint64(features[split]),
                    thresholds[split],
                    marks[split],
                )
                left, right = lefts[split] ^ mark, rights[split] ^ mark
                for row in range(BLOCK):  # An `if` would become a masked store, which is slow.
                    change = right if columns[feature, row] > threshold else left
                    states[row] ^= change & -np.int32(states[row] == mark)
            for row in range(BLOCK):
                sums[np.uint64(first + row)] += leaves[row]
    return sums[:height]
