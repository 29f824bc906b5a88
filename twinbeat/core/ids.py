"""Text by position, and positions by text, straight from memory-mapped arrays."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.layers import pushed
from twinbeat.core.rows import UNKNOWN, Offsets, Positions, grown, starts_of

if TYPE_CHECKING:
    import polars as pl

Id = str | int | float
SEARCH_COST = 200
"""Searching for one id takes about as long as hashing this many."""


def text_of(id: object) -> str:
    """196, 196.0 and "196" are one id."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


@dataclass(frozen=True)
class Texts:
    """Strings end to end as UTF-8, so that opening a million of them costs nothing."""

    starts: Offsets
    content: NDArray[np.uint8]

    @staticmethod
    def of(texts: pl.Series) -> Texts:
        texts = texts.fill_null("")
        content = np.frombuffer(texts.str.join("").item().encode(), np.uint8)
        return Texts(starts_of(texts.str.len_bytes().to_numpy()), content)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, position: int) -> str:
        starts, content = self._views
        return str(content[starts[position] : starts[position + 1]], "utf-8")

    def encoded(self, position: int) -> bytes:
        starts, content = self._views
        return content[starts[position] : starts[position + 1]].tobytes()

    @cached_property
    def _views(self) -> tuple[memoryview, memoryview]:
        """Quicker than arrays to index one place at a time."""
        return self.starts.data, self.content.data

    def to_series(self) -> pl.Series:
        import polars as pl
        import pyarrow as pa

        buffers = pa.py_buffer(self.starts), pa.py_buffer(self.content)
        return pl.Series(pa.LargeStringArray.from_buffers(len(self), *buffers))


@dataclass(frozen=True)
class IdMap(Texts):
    """Ids by position. Positions are only ever appended, so models of any age share one map."""

    by_text: Positions
    """The positions in the order of their ids."""

    @staticmethod
    def of(texts: pl.Series) -> IdMap:
        packed = Texts.of(texts)
        by_text = texts.fill_null("").arg_sort().to_numpy().astype(np.int32)
        return IdMap(packed.starts, packed.content, by_text)

    def find(self, id: Id) -> int:
        """The position of an id, or UNKNOWN."""
        wanted = text_of(id).encode(errors="surrogatepass")
        by_text, place = self.by_text.data, self.count_below(wanted)
        found = wanted and place < len(by_text) and self.encoded(by_text[place]) == wanted
        return by_text[place] if found else UNKNOWN

    def count_below(self, text: bytes) -> int:
        return bisect_left(self.by_text.data, text, key=self.encoded)

    def merged(self, newer: IdMap) -> IdMap:
        return IdMap.of(self.to_series().append(newer.to_series()))


@dataclass(frozen=True)
class Ids:
    """An id map to which a few ids can be added at little cost."""

    layers: list[IdMap]
    """Each goes on numbering from the one before."""

    @staticmethod
    def of(texts: pl.Series) -> Ids:
        return Ids([IdMap.of(texts)])

    def extended(self, texts: pl.Series) -> Ids:
        return Ids(pushed(self.layers, IdMap.of(texts))) if len(texts) else self

    def __len__(self) -> int:
        return self._firsts[-1]

    def __getitem__(self, position: int) -> str:
        if position < self._firsts[1]:
            return self.layers[0][position]
        layer = bisect_right(self._firsts, position) - 1
        return self.layers[layer][position - self._firsts[layer]]

    def find(self, id: Id) -> int:
        """The position of an id, or UNKNOWN."""
        for first, layer in zip(self._firsts, self.layers, strict=False):
            if (place := layer.find(id)) != UNKNOWN:
                return first + place
        return UNKNOWN

    def find_all(self, ids: pl.Series) -> Positions:
        if len(ids) * SEARCH_COST < len(self):
            return np.array([self.find(id or "") for id in ids], np.int32)
        positions = np.arange(len(self), dtype=np.int32)
        known = self.to_series()
        named = (known != "").to_numpy()
        found = ids.replace_strict(known.filter(named), positions[named], default=UNKNOWN)
        return found.to_numpy().astype(np.int32)

    def to_series(self) -> pl.Series:
        import polars as pl

        return pl.concat([layer.to_series() for layer in self.layers], rechunk=True)

    def text_ranks(self, earlier: Positions, added: pl.Series) -> Positions:
        """Each id's place in the order of texts, once these are added to those ranked `earlier`."""
        if not len(added):
            return earlier
        new = IdMap.of(added)
        texts = map(new.encoded, new.by_text.tolist())
        below = np.array([sum(own.count_below(text) for own in self.layers) for text in texts])
        ranks = grown(earlier, len(earlier) + len(new), 0)
        ranks[: len(earlier)] += np.bincount(below, minlength=len(earlier)).cumsum()[earlier]
        ranks[len(earlier) + new.by_text] = below + np.arange(len(new))
        return ranks

    @cached_property
    def _firsts(self) -> list[int]:
        return [0, *accumulate(map(len, self.layers))]
