"""What a model is: it fits, it places new arrivals, and it scores.

A model is its settings and two pieces of typed state: see `twinbeat.core.state`. `fitted` belongs
to the model version and never changes; `placed` belongs to a release. Their arrays may be
memory-mapped and shared between threads, so nothing writes to them. Models never filter or build a
list: `twinbeat.ranking` does.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self, get_type_hints

import numpy as np

from twinbeat.core.errors import SettingsError
from twinbeat.core.rows import UNKNOWN, Doubles, Floats, Labels, Mask, Positions, Rows
from twinbeat.core.schema import Section
from twinbeat.data.arrivals import Arrivals as Arrivals
from twinbeat.data.arrivals import Increment
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.query import Query

if TYPE_CHECKING:
    import polars as pl

    from twinbeat.data.dataset import Dataset

Need = Literal["users", "values", "visits", "order", "features"]


class Predictions(NamedTuple):
    values: Doubles
    """Finite, and in model units."""
    sources: Labels
    """The model's name, with a suffix for a fallback, as in "c5:item-mean"."""


class Term(NamedTuple):
    """One line of a worked prediction. The contributions add up to it, in model units."""

    label: str
    contribution: float
    user: int = UNKNOWN
    item: int = UNKNOWN
    """The neighbour that the line is about, if there is one."""
    figures: Mapping[str, float] = MappingProxyType({})


@dataclass(frozen=True)
class Scorer(ABC):
    """What lists and values come from: a `Model`, or an ensemble of them.

    A subclass annotates `settings`, `fitted` and `placed` with its own types, and declares below
    what it can do. Nothing outside it goes by its name.
    """

    name: ClassVar[str]
    needs: ClassVar[frozenset[Need]] = frozenset()
    """Without these in the data, it is left out."""
    predicts_values: ClassVar[bool] = False
    shrinks_values: ClassVar[bool] = False
    """Whether its values are regularised, and so are the safest when nothing can be measured."""
    explains: ClassVar[frozenset[Kind]] = frozenset()
    """The kinds of log on which its `working` says something."""
    finds_alternatives: ClassVar[bool] = False
    """Whether an item's neighbours are like it, rather than taken with it."""
    has_vectors: ClassVar[bool] = False
    may_tie: ClassVar[bool] = False
    """Whether equal scores for everything can be the truth, rather than a failed fit."""
    reason: ClassVar[str] = "the model's next best choice"
    """Why an item is in a user's list, where `evidence` names no item of theirs."""

    Settings: ClassVar[type[Section]]
    Fitted: ClassVar[Any]
    Placed: ClassVar[Any]

    settings: Section
    kind: Kind
    fitted: Any
    placed: Any = None
    """None until the first placement. Scoring may rely on there having been one."""

    def __init_subclass__(cls) -> None:
        hints = get_type_hints(cls)
        cls.Settings, cls.Fitted, cls.Placed = hints["settings"], hints["fitted"], hints["placed"]

    def place(self, arrivals: Arrivals) -> Any:
        """The next `placed`, with all the data at hand."""
        return None

    def update(self, increment: Increment) -> Any:
        """The next `placed`, from this one and the visitors that one refresh concerns."""
        return self.placed

    @property
    def can_update(self) -> bool:
        """If not, every refresh must read all the data, for `place`."""
        return type(self).update is not Scorer.update or type(self).place is Scorer.place

    @abstractmethod
    def propose(self, query: Query, depth: int) -> Rows:
        """For each row of the query, its `depth` best items with their scores, in any order.

        More are welcome; fewer mean that the model has no more. No item occurs twice in a row.
        """

    def propose_among(self, query: Query, depth: int, eligible: Mask) -> Rows:
        """For when its best items are not eligible. It may pass those over, if that is quicker."""
        return self.propose(query, depth)

    @abstractmethod
    def score(self, query: Query, candidates: Rows) -> Floats:
        """What `propose` would give each candidate, and NaN for one it would never propose."""

    def with_items(self, items: Positions, features: pl.DataFrame, eligible: Mask) -> Self:
        """Between refreshes: take in items that are known only by their features, if it can."""
        return self

    def seeds(self, histories: Histories) -> Histories:
        """What it makes lists from. Only a model of values can tell that an entry is a dislike."""
        return histories if self.predicts_values else histories.liked

    @property
    def can_predict(self) -> bool:
        return self.predicts_values

    def predict(
        self, histories: Histories, items: Positions, rows: Positions | None = None
    ) -> Predictions:
        """The value of each item for its row of `histories`: by default, the n-th for the n-th."""
        return self.values_of(
            *histories.narrowed(np.arange(len(items)) if rows is None else rows), items
        )

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        """Pairs may share a history. Items may be UNKNOWN or newer than the model."""
        raise SettingsError(f"The model {self.name} makes lists but does not predict values.")

    def working(self, history: Histories, item: int) -> list[Term]:
        """How `predict` comes to its value for this one history."""
        raise SettingsError(
            f"The model {self.name} cannot show its working. Ask user-knn, item-knn or c5."
        )

    def sources(self, query: Query, chosen: Rows) -> Labels:
        """A label for each chosen entry, as in `Predictions.sources`."""
        return np.full(len(chosen.columns), self.name, object)

    def evidence(self, history: Histories, items: Positions) -> Rows:
        """For each item, what the items of this one history contributed to it, strongest first."""
        return Rows.of_lengths(np.zeros(len(items), np.int64), np.empty(0), np.empty(0))

    def reasons(self, history: Histories, items: Positions) -> list[str]:
        """For a model whose `reason` differs from item to item."""
        return [self.reason] * len(items)

    def vectors_of(self, items: Positions) -> Floats:
        """A row for each item, of zeros if it has no vector."""
        raise SettingsError(f"The model {self.name} has no vectors.")

    def describe_item(self, item: int) -> dict[str, Any]:
        """What a person may want to know of an item, such as its cluster. Plain JSON values."""
        return {}

    def index_recall(self, seed: int) -> float:
        """How much of the exact top 10 `propose` finds, for a model that searches approximately."""
        return 1.0

    def summary(self) -> dict[str, Any]:
        """A few figures on the fit and the placement, for reports. Plain JSON values, no ids."""
        return {}


class Model(Scorer):
    """A scorer that learns from the data alone."""

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, settings: Any, seed: int) -> Any:
        """Its `fitted`. The same events, settings and seed give the same, on any thread count."""

    @classmethod
    def aligned(cls, fitted: Any, previous: Any) -> Any:
        """The same model, with its arbitrary numbering made like that of the previous version."""
        return fitted
