"""Matrix factorisation with biases (Koren, Bell and Volinsky, IEEE Computer 2009).

    value = global mean + user bias + item bias + user factors · item factors

Only the items' vectors are kept. A user's is solved from their history when they are asked about.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from twinbeat.core.grouping import transpose
from twinbeat.core.rows import Doubles, Floats, Mask, Positions, Rows, grown, look_up
from twinbeat.data.arrivals import Arrivals, Increment
from twinbeat.data.histories import Histories
from twinbeat.models.base import Predictions
from twinbeat.models.embedded import EmbeddedModel, FittedVectors, PlacedVectors, VectorSettings
from twinbeat.models.factorisation.explicit_solver import deviations, factorise
from twinbeat.models.factorisation.ridge import Penalty, solve
from twinbeat.models.preparation import newest
from twinbeat.models.vectors.tiers import FittedTier

if TYPE_CHECKING:
    from twinbeat.data.dataset import Dataset

SOURCES = np.array(["svd:global-mean", "svd:item-mean", "svd:user-mean", "svd"], object)
LEAST_BESIDE_BIAS = 0.1


class SvdSettings(VectorSettings):
    recent: int = Field(5000, ge=1, description="How many of a user's newest items are read.")
    factors: int = Field(31, ge=1, le=511, description="Hidden factors, besides the bias.")


@dataclass(frozen=True)
class FittedSvd(FittedVectors):
    rated: Mask
    mean: np.float64
    penalties: tuple[Penalty, Penalty]
    """Of the users, and of the items."""
    held_out_errors: Doubles


@dataclass(frozen=True)
class PlacedSvd(PlacedVectors):
    value_range: tuple[float, float]


class Svd(EmbeddedModel):
    name = "svd"
    needs = frozenset({"users", "values"})
    predicts_values = True
    shrinks_values = True

    settings: SvdSettings
    fitted: FittedSvd
    placed: PlacedSvd

    @classmethod
    def fit(cls, data: Dataset, settings: SvdSettings, seed: int) -> FittedSvd:
        found = factorise(data.cells, data.n_items, settings.factors, seed)
        return FittedSvd(
            tier=FittedTier.of(found.columns, settings.exact_up_to, seed),
            rated=np.bincount(data.cells.columns, minlength=data.n_items) > 0,
            mean=np.float64(found.mean),
            penalties=(found.penalties[0], found.penalties[1]),
            held_out_errors=np.array(found.errors),
        )

    def place(self, arrivals: Arrivals) -> PlacedSvd:
        """Items that the fit did not see are solved afresh, so a removed event leaves no trace."""
        values = arrivals.data.cells.values
        values = values if len(values) else np.array([self.fitted.mean])
        return self.unplaced._solved(np.ones(arrivals.data.n_items, np.bool_), arrivals, values)

    def update(self, increment: Increment) -> PlacedSvd:
        values = np.append(increment.data.cells.values, self.placed.value_range)
        return self._solved(increment.due, increment, values)

    def _solved(self, wanted: Mask, arrivals: Arrivals, values: NDArray[Any]) -> PlacedSvd:
        data, cells = arrivals.data, arrivals.data.cells
        new = wanted & ~grown(self.fitted.rated, data.n_items, False)
        theirs = cells.where(new[cells.columns])
        raters = np.flatnonzero(theirs.lengths)
        by_item = transpose(theirs.take(raters), data.n_items)
        items = np.flatnonzero(by_item.lengths).astype(np.int32)
        vectors = self._solve(by_item.take(items), self.unplaced._users(cells.take(raters)), axis=1)
        tier = self.place_vectors(items, vectors, arrivals)
        return PlacedSvd(tier, (float(values.min()), float(values.max())))

    def anchor_vectors(self, items: Positions) -> Floats:
        """Being well liked makes no item similar to another, so the bias is left out."""
        vectors = self.vectors_of(items)
        vectors[:, -1] = 0
        return vectors

    def history_vectors(self, histories: Histories) -> Floats:
        """A list's score is the value, less the part that is the same for every item."""
        vectors = self._users(histories.cells)
        vectors[:, -1] = histories.cells.lengths > 0
        return vectors

    def history_weights(self, histories: Histories) -> Rows:
        """A user's factors are the sum of their items', each times its residual over the ridge.

        An item that was rated below its prediction draws the user away, and is given no weight.
        """
        cells = newest(histories.cells, self.settings.recent)
        users = self._users(cells)[cells.owners]
        predicted = self.fitted.mean + deviations(users, self.vectors_of(cells.columns))
        penalty = self.fitted.penalties[0]
        ridges = penalty.factors * np.sqrt(cells.lengths + penalty.typical)
        return cells.with_values(np.maximum(cells.values - predicted, 0) / ridges[cells.owners])

    def evidence(self, history: Histories, items: Positions) -> Rows:
        """An item that is listed for its bias, since everyone rates it well, has no evidence."""
        shares = super().evidence(history, items)
        biases = self.vectors_of(items)[:, -1]
        totals = np.bincount(shares.owners, shares.values, len(items))
        return shares.where((totals >= LEAST_BESIDE_BIAS * biases)[shares.owners])

    def values_of(self, histories: Histories, askers: Positions, items: Positions) -> Predictions:
        users = self._users(histories.cells)[askers]
        values = self.fitted.mean + deviations(users, self.vectors_of(items))
        known = look_up(self.fitted.rated, items, False)
        known |= self.placed.tier.holds(items)
        sources = SOURCES[2 * (histories.cells.lengths[askers] > 0) + known]
        return Predictions(values.astype(np.float64).clip(*self.placed.value_range), sources)

    def summary(self) -> dict[str, Any]:
        users, items = self.fitted.penalties
        return super().summary() | {
            "factor_penalty": users.factors,
            "user_strength": users.bias,
            "item_strength": items.bias,
            "held_out_errors": self.fitted.held_out_errors.tolist(),
        }

    def _users(self, cells: Rows) -> Floats:
        """An item with no vector still tells of the user's bias."""
        cells = newest(cells, self.settings.recent)
        items, columns = np.unique(cells.columns, return_inverse=True)
        cells = cells._replace(columns=columns.astype(np.int32))
        return self._solve(cells, self.vectors_of(items), axis=0)

    def _solve(self, cells: Rows, others: Floats, axis: int) -> Floats:
        centred = Rows.of_lengths(cells.lengths, cells.columns, cells.values - self.fitted.mean)
        return solve(centred, others, self.fitted.penalties[axis])
