"""Cells that a fit sets aside, to choose its own strengths on."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Floats, Positions, Rows

SHARE = 0.1
FEWEST = 50
"""A choice made on fewer cells would be noise, so then none is set aside."""
MOST = 20_000


class Holdout(NamedTuple):
    kept: Rows
    rows: Positions
    columns: Positions
    values: Floats

    @staticmethod
    def of(cells: Rows, seed: int) -> "Holdout":
        """Every row and every column keeps at least one of its cells."""
        size = len(cells.columns)
        wanted = min(int(SHARE * size), MOST) if SHARE * size >= FEWEST else 0
        entries = np.sort(np.random.default_rng(seed).choice(size, wanted, replace=False))
        rows = (np.searchsorted(cells.starts, entries, side="right") - 1).astype(np.int32)
        columns = cells.columns[entries]
        spare = np.bincount(rows)[rows] < cells.lengths[rows]
        spare &= np.bincount(columns)[columns] < np.bincount(cells.columns)[columns]
        entries = entries[spare]
        kept = Rows(
            cells.starts - np.searchsorted(entries, cells.starts),
            np.delete(cells.columns, entries),
            np.delete(cells.values, entries),
        )
        return Holdout(kept, rows[spare], columns[spare], cells.values[entries])
