"""A batch of pairs repeats a user's history for each item. Work on it is done only once."""

import numpy as np

from twinbeat.query import Histories
from twinbeat.rows import Offsets


def distinct(histories: Histories) -> tuple[Histories, Offsets]:
    """Fewer histories, and for each of the given ones, the row of its equal among them."""
    cells = histories.cells
    _, firsts, copies = np.unique(histories.users, return_index=True, return_inverse=True)
    own = np.arange(len(histories))
    twins = np.where(cells.lengths[firsts[copies]] == cells.lengths, firsts[copies], own)
    theirs = cells.take(twins)
    differs = (theirs.columns != cells.columns) | (theirs.values != cells.values)
    # Visitors share one position, so the position alone proves nothing.
    twins = np.where(cells.where(differs).lengths > 0, own, twins)
    rows, copies = np.unique(twins, return_inverse=True)
    return histories.take(rows), copies
