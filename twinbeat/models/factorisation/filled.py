"""A matrix without its empty rows and columns, so that a fit spends nothing on them."""

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Mask, Positions, Rows


class Filled(NamedTuple):
    cells: Rows
    rows: Mask
    columns: Mask
    """Which of the original positions are left."""

    @staticmethod
    def of(cells: Rows, width: int) -> "Filled":
        starts, columns, values = cells
        has_row, has_column = starts[1:] > starts[:-1], np.zeros(width, np.bool_)
        has_column[columns] = True
        if not has_column.all():
            columns = (np.cumsum(has_column, dtype=np.int32) - 1)[columns]
        return Filled(Rows(starts[np.append(True, has_row)], columns, values), has_row, has_column)

    @property
    def width(self) -> int:
        return int(np.count_nonzero(self.columns))

    @property
    def column_positions(self) -> Positions:
        return np.flatnonzero(self.columns).astype(np.int32)
