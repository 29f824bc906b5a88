"""From neighbours to a predicted value, for both kNN models.

    value = the user's mean + Σ similarity · deviation / Σ |similarity|

within the range of the data. With no neighbour it is the user's mean, the item's, or that of all.
"""

from typing import NamedTuple

import numpy as np

from twinbeat.core.rows import Doubles, Offsets, Positions, Rows, look_up
from twinbeat.models.base import Predictions, Term
from twinbeat.models.preparation import row_means

SUFFIXES = ("", ":user-mean", ":item-mean", ":global-mean")
BASES = ("user mean", "user mean", "item mean", "global mean")


class Opinions(NamedTuple):
    neighbours: Rows
    """For each prediction, its neighbours with their similarities, none of which is 0."""
    values: Doubles
    means: Doubles
    """What each neighbour's value deviates from."""

    def replacing(self, users: Positions, newer: "Opinions", count: int) -> "Opinions":
        """The `count` most similar, with those of `newer`, which numbers `users`, for theirs."""
        own, theirs = self.neighbours, newer.neighbours
        both = Rows.stack([own, theirs._replace(columns=users[theirs.columns])])
        owners = np.append(own.owners, theirs.owners)
        outdated = np.append(np.isin(own.columns, users), np.zeros(len(theirs.columns), np.bool_))
        order = np.lexsort((-both.values, owners))
        order = order[~outdated[order]]
        ranked = Rows.of_lengths(
            np.bincount(owners[order], minlength=own.height),
            both.columns[order],
            both.values[order],
        )
        kept = ranked.places < count
        values, means = np.append(self.values, newer.values), np.append(self.means, newer.means)
        return Opinions(ranked.where(kept), values[order[kept]], means[order[kept]])


class ItemMeans(NamedTuple):
    """The means to fall back on."""

    raters: Offsets
    item_means: Doubles
    global_mean: float

    @staticmethod
    def of(cells: Rows, n_items: int) -> "ItemMeans":
        sums = np.bincount(cells.columns, cells.values, n_items)
        raters = np.bincount(cells.columns, minlength=n_items)
        overall = float(sums.sum() / max(raters.sum(), 1))
        return ItemMeans(raters, sums / np.maximum(raters, 1), overall)


def user_means(cells: Rows) -> Doubles:
    """NaN for a user with no history."""
    return np.where(cells.lengths > 0, row_means(cells), np.nan)


class Estimates:
    def __init__(
        self,
        own_means: Doubles,
        items: Positions,
        opinions: Opinions,
        levels: ItemMeans,
        limits: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        """One for each item. Values are clipped to the `limits`."""
        neighbours = opinions.neighbours
        owners, similarities = neighbours.owners, neighbours.values.astype(np.float64)
        weights = np.bincount(owners, np.abs(similarities), len(items))
        known = [weights > 0, ~np.isnan(own_means), look_up(levels.raters, items, 0) > 0]
        means = [own_means, own_means, look_up(levels.item_means, items, 0)]
        self.opinions = opinions
        self.cases = np.select(known, range(3), 3)
        self.bases = np.select(known, means, levels.global_mean)
        self.shares = similarities * (opinions.values - opinions.means) / weights[owners]
        self.sums: Doubles = self.bases + np.bincount(owners, self.shares, len(items))
        self.values: Doubles = np.clip(self.sums, *limits)

    def predictions(self, name: str) -> Predictions:
        labels = np.array([name + suffix for suffix in SUFFIXES], object)
        return Predictions(self.values, labels[self.cases])

    def working(self, of_users: bool) -> list[Term]:
        """The terms of a single estimate, with the most similar neighbour first."""
        (_, neighbours, similarities), values, means = self.opinions
        terms = [Term(BASES[self.cases[0]], float(self.bases[0]))]
        for entry in np.lexsort((neighbours, -similarities)):
            figures = {
                "similarity": float(similarities[entry]),
                "mean": float(means[entry]),
                "deviation": float(values[entry] - means[entry]),
            }
            term, who = Term("neighbour", float(self.shares[entry])), int(neighbours[entry])
            term = term._replace(user=who) if of_users else term._replace(item=who)
            terms.append(term._replace(figures=figures))
        if clipped := float(self.values[0] - self.sums[0]):
            terms.append(Term("clipping", clipped))
        return terms
