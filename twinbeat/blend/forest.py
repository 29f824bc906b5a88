"""Boosted trees as arrays.

LightGBM grows them. They are stored and evaluated here, because importing it would double the
time that a command takes to answer.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Floats, Positions

MISSING = np.float32(-1e30)
"""Stands for NaN among features, so that a split is one comparison."""
LARGEST = float(np.finfo(np.float32).max)
DEPTH = 5
SPLITS = 2**DEPTH - 1


class Forest(NamedTuple):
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

    def predict(self, table: Floats) -> Floats:
        return _sum_of_leaves(self.features, self.thresholds, self.leaves, table)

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
def _sum_of_leaves(
    features: Positions, thresholds: Floats, leaves: Floats, table: Floats
) -> Floats:
    """Many rows go down a tree level by level, so that their look-ups overlap."""
    sums = np.zeros(len(table), np.float32)
    nodes = np.empty(64, np.uint32)
    for first in range(0, len(table), len(nodes)):
        block = table[first : first + len(nodes)]
        for tree in range(len(leaves)):
            split_on, split_at = features[tree], thresholds[tree]
            for row in range(len(block)):
                nodes[row] = 0
            for _ in range(DEPTH):
                for row in range(len(block)):
                    node = nodes[row]
                    right = block[row, np.uint32(split_on[node])] > split_at[node]
                    nodes[row] = 2 * node + 1 + right
            for row in range(len(block)):
                sums[first + row] += leaves[tree, np.uint32(nodes[row] - SPLITS)]
    return sums
