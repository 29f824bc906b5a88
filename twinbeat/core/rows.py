"""Array types, and the one ragged table that passes between the parts of the library."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Positions: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]
Labels: TypeAlias = NDArray[np.object_]
Arrays: TypeAlias = dict[str, NDArray[Any]]

UNKNOWN = -1
"""The position of an id that is not in the id map. Never index with it."""


class Rows(NamedTuple):
    """Compressed sparse rows: row r holds `columns[starts[r]:starts[r + 1]]`, with their values.

    Unlike in a SciPy matrix, the order within a row is kept and a zero is a value like any other.
    Kernels take it as it is.
    """

    starts: Offsets
    columns: Positions
    values: Floats

    @staticmethod
    def of_lengths(lengths: NDArray[Any], columns: NDArray[Any], values: NDArray[Any]) -> "Rows":
        return Rows(
            starts_of(lengths),
            np.ascontiguousarray(columns, np.int32),
            np.ascontiguousarray(values, np.float32),
        )

    @staticmethod
    def of_table(columns: NDArray[Any], values: NDArray[Any]) -> "Rows":
        """From two rectangular arrays. Negative columns are padding."""
        real = columns >= 0
        return Rows.of_lengths(real.sum(axis=1), columns[real], values[real])

    @staticmethod
    def repeating(columns: NDArray[Any], values: NDArray[Any], height: int) -> "Rows":
        """The same row `height` times."""
        lengths = np.full(height, len(columns))
        if height == 1:
            return Rows.of_lengths(lengths, np.array(columns), np.array(values))
        return Rows.of_lengths(lengths, np.tile(columns, height), np.tile(values, height))

    @staticmethod
    def stack(parts: "list[Rows]") -> "Rows":
        return Rows.of_lengths(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.columns for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @property
    def height(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Offsets:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Positions:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths)

    @property
    def places(self) -> Offsets:
        """The place of each entry in its row, from 0."""
        return np.arange(len(self.columns)) - np.repeat(self.starts[:-1], self.lengths)

    @property
    def pairs(self) -> Offsets:
        """A number for each entry, which is the same for the same row and column of any table."""
        return (self.owners.astype(np.int64) << 32) + self.columns

    def to_csr(self, width: int) -> "csr_array[np.float32, tuple[int, int]]":
        """Without the columns from `width` on, which may be newer than the model that asks."""
        from scipy.sparse import csr_array

        starts, columns, values = self.where((self.columns >= 0) & (self.columns < width))
        return csr_array((values, columns, starts), (self.height, width))

    def span(self, row: int) -> slice:
        return slice(self.starts[row], self.starts[row + 1])

    def locate(self, rows: NDArray[Any]) -> tuple[Offsets, Offsets]:
        """These rows' lengths and the indices of their entries. A row out of range is empty."""
        return locate(self.starts, rows)

    def lengths_of(self, rows: NDArray[Any]) -> Offsets:
        return _bounds(self.starts, rows)[1]

    def padded(self, height: int) -> "Rows":
        """With empty rows up to `height`."""
        return self._replace(starts=grown(self.starts, height + 1, self.starts[-1]))

    def take(self, rows: NDArray[Any]) -> "Rows":
        if len(rows) == 1:  # As for a single query, which needs no copy.
            span = self.span(rows[0]) if 0 <= rows[0] < self.height else slice(0, 0)
            columns = self.columns[span]
            return Rows(np.array([0, len(columns)]), columns, self.values[span])
        lengths, entries = self.locate(rows)
        return Rows.of_lengths(lengths, self.columns[entries], self.values[entries])

    def where(self, keep: Mask) -> "Rows":
        """Only the entries marked in `keep`."""
        return Rows(starts_of(keep)[self.starts], self.columns[keep], self.values[keep])

    def beside(self, other: "Rows") -> "Rows":
        """Each row followed by the same row of `other`."""
        runs = np.column_stack([self.lengths, other.lengths]).ravel()
        own = np.repeat(np.tile([True, False], self.height), runs)
        columns, values = np.empty(len(own), np.int32), np.empty(len(own), np.float32)
        for part, places in ((self, own), (other, ~own)):
            columns[places], values[places] = part.columns, part.values
        return Rows(self.starts + other.starts, columns, values)

    def replacing(self, rows: NDArray[Any], others: "Rows") -> "Rows":
        """With the rows of `others` in the place of these."""
        order = np.arange(self.height)
        order[rows] = self.height + np.arange(len(rows))
        return Rows.stack([self, others]).take(order)

    def with_values(self, values: NDArray[Any]) -> "Rows":
        return Rows(self.starts, self.columns, np.ascontiguousarray(values, np.float32))


def locate(starts: Offsets, rows: NDArray[Any]) -> tuple[Offsets, Offsets]:
    """`Rows.locate`, for any table whose rows begin at `starts`."""
    first, lengths = _bounds(starts, rows)
    ends = np.cumsum(lengths)
    return lengths, np.repeat(first - ends + lengths, lengths) + np.arange(lengths.sum())


def _bounds(starts: Offsets, rows: NDArray[Any]) -> tuple[Offsets, Offsets]:
    inside = (rows >= 0) & (rows < len(starts) - 1)
    first = starts[rows * inside]
    return first, starts[(rows + 1) * inside] - first


def starts_of(lengths: NDArray[Any]) -> Offsets:
    starts = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=starts[1:])
    return starts


def scramble(numbers: Offsets | Positions) -> Offsets:
    """A fixed 32-bit lot for each number, so that a sample stays the same as the data grows."""
    return np.asarray(mix(numbers) >> np.uint64(32), np.int64)


def mix(numbers: Offsets | Positions) -> NDArray[np.uint64]:
    """A hash that no two numbers share."""
    mixed = (numbers.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ (mixed >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9))


def sample(among: Mask, size: int, rng: np.random.Generator) -> Positions:
    positions = np.flatnonzero(among).astype(np.int32)
    return rng.choice(positions, min(size, len(positions)), replace=False)


def is_among(keys: Offsets, others: Offsets) -> Mask:
    """As `np.isin`, which takes several times as long on millions of keys."""
    others = np.append(np.sort(others), np.iinfo(np.int64).max)
    return np.asarray(others[np.searchsorted(others, keys)] == keys)


def places_in(rising: NDArray[Any], keys: NDArray[Any]) -> Positions:
    """Where each key is in a sorted array, or UNKNOWN."""
    if not len(rising):
        return np.full(len(keys), UNKNOWN, np.int32)
    places = np.minimum(rising.searchsorted(keys), len(rising) - 1)
    return np.where(rising[places] == keys, places, UNKNOWN).astype(np.int32)


def grown(table: NDArray[Any], size: int, blank: float) -> NDArray[Any]:
    """A copy with blank entries up to `size`."""
    blanks = np.full((size - len(table), *table.shape[1:]), blank, table.dtype)
    return np.concatenate([table, blanks])


def look_up(table: NDArray[Any], positions: NDArray[Any], otherwise: float) -> NDArray[Any]:
    """`table[positions]`, or `otherwise` where a position is unknown or newer than the table."""
    if not len(table):
        return np.full((*positions.shape, *table.shape[1:]), otherwise, table.dtype)
    found = table.take(positions, axis=0, mode="clip")
    found[(positions < 0) | (positions >= len(table))] = np.array(otherwise).astype(table.dtype)
    return found
