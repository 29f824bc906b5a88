"""Text by position, and positions by text, straight from memory-mapped arrays."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import UNKNOWN, Offsets, Positions, starts_of

if TYPE_CHECKING:
    import polars as pl

Id = str | int | float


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
        by_text = self.by_text.data
        place = bisect_left(by_text, wanted, key=self.encoded)
        found = wanted and place < len(by_text) and self.encoded(by_text[place]) == wanted
        return by_text[place] if found else UNKNOWN

    def find_all(self, ids: pl.Series) -> Positions:
        positions = np.arange(len(self), dtype=np.int32)
        known = self.to_series()
        named = (known != "").to_numpy()
        found = ids.replace_strict(known.filter(named), positions[named], default=UNKNOWN)
        return found.to_numpy().astype(np.int32)
