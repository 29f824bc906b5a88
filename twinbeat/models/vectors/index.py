"""The best dot products: from faiss's inverted lists, or exactly where that is as quick."""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt
from typing import Any

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Floats, Mask, Offsets
from twinbeat.models.vectors.scan import Scanner

Bytes = NDArray[np.uint8]
NO_INDEX: Bytes = np.zeros(0, np.uint8)
MOST_PROBED = 0.15
"""Past this share of the lists, matrix products are quicker for a batch."""
TRAINING_POINTS_A_LIST = 48


def build_index(vectors: Floats, seed: int, lists_of: Bytes = NO_INDEX) -> Bytes:
    """About 2√n lists, or those of another index, which saves training them."""
    import faiss

    size, width = vectors.shape
    centroids = faiss.IndexFlatIP(width)
    if len(lists_of):
        trained = _load(lists_of)
        centroids.add(trained.quantizer.reconstruct_n(0, trained.nlist))
    lists = centroids.ntotal or min(2 * isqrt(size), size)
    index = faiss.IndexIVFFlat(centroids, width, lists, faiss.METRIC_INNER_PRODUCT)
    index.cp.seed, index.cp.min_points_per_centroid = seed, 1
    index.cp.max_points_per_centroid = TRAINING_POINTS_A_LIST
    rows = np.flatnonzero(vectors.any(axis=1))
    present = vectors[rows] if len(rows) < size else vectors
    index.train(present)
    index.add_with_ids(present, rows)
    stored: Bytes = faiss.serialize_index(index)
    return stored


@dataclass(frozen=True)
class Searcher:
    vectors: Floats
    live: Mask
    """The rows that may be found."""
    index: Bytes

    def search(
        self, queries: Floats, depth: int, probes: int | None = None, allowed: Mask | None = None
    ) -> Offsets:
        """The best rows for each query, padded with -1.

        With no `probes` the search is exact, and may be held to the `allowed` rows.
        """
        depth = min(depth, self._size)
        if not depth or not len(queries):
            return np.zeros((len(queries), 0), np.int64)
        if probes is None or not len(self.index):
            scanner = self._scanner if allowed is None else self._scanner.among(allowed)
            return scanner.search(queries, depth)
        import faiss

        # Probe at least as many lists as hold a few times the live rows that are wanted.
        probes = max(probes, 4 * depth * self._faiss.nlist // self._size + 1)
        if probes > MOST_PROBED * self._faiss.nlist:
            return self._scanner.search(queries, depth)
        options = faiss.SearchParametersIVF(nprobe=probes, sel=self._selector[0])
        found: Offsets = self._faiss.search(queries, depth, params=options)[1]
        return found

    @cached_property
    def _size(self) -> int:
        return int(np.count_nonzero(self.live))

    @cached_property
    def _scanner(self) -> Scanner:
        return Scanner.of(self.vectors, self.live)

    @cached_property
    def _faiss(self) -> Any:
        return _load(self.index)

    @cached_property
    def _selector(self) -> tuple[Any, Bytes]:
        """With its bitmap, which faiss does not keep alive."""
        import faiss

        bitmap = np.packbits(self.live, bitorder="little")
        return faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap)), bitmap


def _load(index: Bytes) -> Any:
    """Without a copy, so a memory-mapped index stays on disk until it is searched."""
    import faiss

    return faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(index), len(index)))
