"""The one question that every list answers, always asked in batches."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from twinbeat.core.rows import Positions, Rows
from twinbeat.data.histories import Histories

Result = TypeVar("Result")


@dataclass(frozen=True)
class Query:
    """Who is asking, what they are looking at, and what may be listed: a row for each list.

    *For you* is a user who looks at nothing, *similar* is nobody looking at one item, and a cart
    is several items. Positions may be newer than the model that is asked.
    """

    who: Histories | None = None
    """None if it is nobody in particular."""
    viewing: Positions | None = None
    """A line of distinct items for each row, oldest first."""
    candidates: Positions | None = None
    """If given, no list holds any other item."""
    unwanted: Positions | None = None
    """No list holds any of these."""
    view_value: float = 1.0
    """What looking at an item counts as, in model units."""

    @staticmethod
    def about(items: Positions, unwanted: Positions | None = None) -> "Query":
        """The neighbours of each item."""
        return Query(viewing=items[:, None], unwanted=unwanted)

    def __len__(self) -> int:
        return len(self.histories if self.viewing is None else self.viewing)

    def take(self, rows: NDArray[Any]) -> "Query":
        who = None if self.who is None else self.who.take(rows)
        viewing = None if self.viewing is None else self.viewing[rows]
        query = Query(who, viewing, self.candidates, self.unwanted, self.view_value)
        return query.remembering() if self.from_ensemble else query

    def remembering(self) -> "Query":
        """A copy for one round of an ensemble, which asks each member to propose and to score."""
        query = copy(self)
        vars(query)["_memory"] = {}
        return query

    @property
    def from_ensemble(self) -> bool:
        """If so, other models propose too, and one need not search long for its very best."""
        return "_memory" in vars(self)

    def once(self, model: object, work: Callable[["Query"], Result]) -> Result:
        """What a model makes of the query before it looks at any candidate."""
        memory: dict[int, Result] = vars(self).get("_memory", {})
        if id(model) not in memory:
            memory[id(model)] = work(self)
        return memory[id(model)]

    @cached_property
    def histories(self) -> Histories:
        """All that is known of each row: the asker's history, then the items being viewed.

        A model that reads only this can answer every question.
        """
        who = Histories.empty(self._viewed.height) if self.who is None else self.who
        return who if self.viewing is None else who.followed_by(self._viewed)

    @property
    def anchors(self) -> Positions | None:
        """Each row's item, if one item is all that is known. Models may take a short cut then."""
        if self.who is None and self.viewing is not None and self.viewing.shape[1] == 1:
            return self.viewing[:, 0]
        return None

    @property
    def subjects(self) -> Positions:
        """The position of the item or, failing that, the user that each row is about."""
        anchors = self.anchors
        return self.histories.users if anchors is None else anchors

    @property
    def cells(self) -> Rows:
        """As `histories.cells`, but quicker where nobody is asking."""
        return self._viewed if self.who is None else self.histories.cells

    def excluded(self, repeats: bool = False) -> Rows:
        """What each list must not hold. With `repeats`, that is not what the asker has consumed."""
        if self.who is None:
            excluded = self._viewed
        else:
            excluded = (self.histories.allowing_repeats() if repeats else self.histories).excluded
        if self.unwanted is None or not len(self.unwanted):
            return excluded
        return excluded.beside(Rows.repeating(self.unwanted, self.unwanted, len(self)))

    @cached_property
    def _viewed(self) -> Rows:
        assert self.viewing is not None, "A query needs `who`, `viewing`, or both."
        (height, width), items = self.viewing.shape, self.viewing.ravel()
        values = np.full(len(items), self.view_value, np.float32)
        return Rows(np.arange(height + 1) * width, items, values)
