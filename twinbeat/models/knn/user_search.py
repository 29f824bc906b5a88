"""Comparing one sparse row, the probe, with the members of a matrix that share a column with it.

Over the n columns that both hold, x being the probe's values and y the member's:

    cosine  = Σ xy / (|x|·|y|), the lengths being those of the whole rows
    pearson = (n Σxy - Σx Σy) / √((n Σx² - (Σx)²) · (n Σy² - (Σy)²))

Either is multiplied by n / (n + shrinkage). The work follows the entries read, never the number of
members: `slots` gives each member met a line in a short table of sums, and is left all zero.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.kernels import kernel
from twinbeat.core.rows import Doubles, Floats, Offsets, Positions, Rows
from twinbeat.core.top_k import entries_of, length_of, position_of, rows_of_keys, select
from twinbeat.models.knn.cosine import ROUNDING

FIELDS = 6
N, X, XY, Y, XX, YY = range(FIELDS)
FLAT = 1e-12
"""A variance this small beside the squares is rounding."""


class Members(NamedTuple):
    holders: Rows
    """For each column, the members that hold it, with their values."""
    means: Doubles
    lengths: Doubles
    """Of each member's row, after centring if the measure centres."""


class Measure(NamedTuple):
    pearson: bool
    centred: bool
    shrinkage: float
    min_support: int
    max_reads: int
    """A probe is compared from its last entry backwards, until this many holders have been read."""


class _Sheet(NamedTuple):
    slots: Positions
    """For each member, its line below. Line 0 is that of the members not met."""
    met: Positions
    sums: Doubles
    similarities: Doubles


@kernel
def nearest(
    members: Members, probes: Rows, own: Positions, measure: Measure, count: int, slots: Positions
) -> Rows:
    """Each probe's `count` most similar members, other than `own`. Only positive ones are kept."""
    sheet = _sheet(members, measure, slots)
    scores = np.empty(len(sheet.met), np.float32)
    starts = np.zeros(len(probes.starts), np.int64)
    keys = np.empty(len(own) * min(count, len(scores)) + len(scores), np.int64)
    for row in range(len(own)):
        size = _compare(members, probes, row, own[row], measure, sheet)
        for line in range(size):
            scores[line] = sheet.similarities[line]
        starts[row + 1] = starts[row] + select(sheet.met, scores[:size], count, keys[starts[row] :])
        _forget(sheet, size)
    return rows_of_keys(starts, keys)


@kernel
def nearest_holders(
    members: Members,
    probes: Rows,
    own: Positions,
    askers: Offsets,
    columns: Positions,
    measure: Measure,
    count: int,
    negative: bool,
    slots: Positions,
) -> Rows:
    """For each of `columns`, its `count` holders most similar to the probe that `askers` names.

    A holder is named by its place in `members.holders`. Equal probes in a run are compared once.
    """
    holders, sheet = members.holders, _sheet(members, measure, slots)
    room = widest = size = 0
    for column in columns:
        length = length_of(holders, column)
        room, widest = room + min(length, count), max(widest, length)
    places, ranks = np.empty(widest, np.int32), np.empty(widest, np.float32)
    starts, keys = np.zeros(len(askers) + 1, np.int64), np.empty(room + widest, np.int64)
    found = np.empty(room, np.float32)
    for index, row in enumerate(askers):
        before = askers[index - 1]
        if index == 0 or own[row] != own[before] or not _same(probes, row, before):
            _forget(sheet, size)
            size = _compare(members, probes, row, own[row], measure, sheet)
        length = 0
        for entry in entries_of(holders, columns[index]):
            similarity = sheet.similarities[np.uint32(slots[np.uint32(holders.columns[entry])])]
            places[length], ranks[length] = entry, 2 + similarity  # `select` wants them positive.
            length += similarity > 0 or (negative and similarity < 0)
        first = starts[index]
        starts[index + 1] = first + select(places, ranks[:length], count, keys[first:])
        for kept in range(first, starts[index + 1]):
            found[kept] = sheet.similarities[slots[holders.columns[position_of(keys[kept])]]]
    _forget(sheet, size)
    return Rows(starts, rows_of_keys(starts, keys).columns, found[: starts[-1]])


@kernel
def _sheet(members: Members, measure: Measure, slots: Positions) -> _Sheet:
    lines = min(len(members.means), measure.max_reads) + 1
    return _Sheet(slots, np.empty(lines, np.int32), np.empty((lines, FIELDS)), np.empty(lines))


@kernel
def _compare(
    members: Members, probes: Rows, row: int, own: int, measure: Measure, sheet: _Sheet
) -> int:
    """Fill the sheet with the members that this probe meets; return the number of lines."""
    span = slice(probes.starts[row], probes.starts[row + 1])
    values, mean, square = probes.values[span], 0.0, 0.0
    if measure.centred:
        for value in values:
            mean += value
        mean /= max(len(values), 1)
    for value in values:
        square += (value - mean) * (value - mean)
    size = _add_sums(members.holders, probes.columns[span], values, mean, measure, sheet)
    sums, length = sheet.sums, np.sqrt(square)
    sheet.met[0], sheet.similarities[0] = 0, 0.0
    for line in range(1, size):
        member, n, x, xy = sheet.met[line], sums[line, N], sums[line, X], sums[line, XY]
        if measure.pearson:
            y, xx, yy = sums[line, Y], n * sums[line, XX], n * sums[line, YY]
            varied = xx - x * x > FLAT * xx and yy - y * y > FLAT * yy
            above, below = n * xy - x * y, np.sqrt((xx - x * x) * (yy - y * y)) if varied else 0.0
        else:
            above = xy - x * members.means[member] if measure.centred else xy
            below = length * members.lengths[member]
        counts = below > 0 and abs(above) > ROUNDING * below and n >= measure.min_support
        shrunk = above * n / (below * (n + measure.shrinkage))
        sheet.similarities[line] = shrunk if counts and member != own else 0.0
    return size


@kernel
def _add_sums(
    holders: Rows, columns: Positions, values: Floats, mean: float, measure: Measure, sheet: _Sheet
) -> int:
    slots, met, sums, _ = sheet
    size, allowance, flat = 1, measure.max_reads, sums.reshape(-1)
    for index in range(len(columns) - 1, -1, -1):
        entries, x = entries_of(holders, columns[index]), values[index] - mean
        allowance -= length_of(holders, columns[index])
        if allowance < 0:
            break
        for entry in entries:
            member, y = np.uint32(holders.columns[entry]), np.float64(holders.values[entry])
            if slots[member] == 0:
                slots[member], met[size] = size, member
                for field in range(FIELDS):
                    sums[size, field] = 0.0
                size += 1
            line = np.uint64(slots[member]) * np.uint64(FIELDS)
            for field, term in enumerate((1.0, x, x * y, y, x * x, y * y)):
                flat[line + np.uint64(field)] += term
    return size


@kernel
def _forget(sheet: _Sheet, size: int) -> None:
    for line in range(1, size):
        sheet.slots[sheet.met[line]] = 0


@kernel
def _same(rows: Rows, one: int, other: int) -> bool:
    if one == other:
        return True
    these, those = np.uint64(rows.starts[one]), np.uint64(rows.starts[other])
    length = rows.starts[one + 1] - rows.starts[one]
    if length != rows.starts[other + 1] - rows.starts[other]:
        return False
    differences = 0
    for place in range(np.uint64(length)):
        differences += rows.columns[these + place] != rows.columns[those + place]
        differences += rows.values[these + place] != rows.values[those + place]
    return differences == 0
