"""How much the cluster counts matter: the held-out error of each pair, beside two yardsticks."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from twinbeat.core.rows import Floats, Offsets, Positions, is_among
from twinbeat.core.schema import Section, validate
from twinbeat.core.workers import distribute, in_turn
from twinbeat.data.dataset import Dataset
from twinbeat.models.base import Model
from twinbeat.models.c5.c5 import C5, C5Settings
from twinbeat.models.factorisation.holdout import Holdout
from twinbeat.models.factorisation.svd import Svd, SvdSettings
from twinbeat.models.fitting import fit_model, unmet_need


class SweepCell(BaseModel, frozen=True):
    item_clusters: int
    user_clusters: int
    mae: float


class Sweep(BaseModel, frozen=True):
    """Errors are in model units. With too little data there are no cells and no errors."""

    cells: list[SweepCell] = []
    biases_mae: float | None = None
    svd_mae: float | None = None
    """None on clicks, which `svd` cannot fit."""
    held_out_cells: int = 0
    best: SweepCell | None = None
    """Of equals, the one with the fewest blocks."""


class HeldOutCells(NamedTuple):
    """Some cells, and the data without any of their events."""

    train: Dataset
    users: Positions
    items: Positions
    values: Floats

    @staticmethod
    def of(data: Dataset, seed: int) -> "HeldOutCells":
        """Held-out clicks are all 1, so each is set against an item that its user never took."""
        _, users, items, values = Holdout.of(data.cells, seed)

        def keys(users: Positions, items: Positions) -> Offsets:
            return users.astype(np.int64) * data.n_items + items

        events = keys(data.events.user, data.events.item)
        train = data.keeping(~is_among(events, keys(users, items)))
        if data.kind == "clicks":
            others = np.random.default_rng(seed).choice(np.unique(data.cells.columns), len(users))
            unseen = ~is_among(keys(users, others), events)
            users, items = np.append(users, users[unseen]), np.append(items, others[unseen])
            values = np.pad(values, (0, int(unseen.sum())))
        return HeldOutCells(train, users, items, values)

    def mae(self, cls: type[Model], settings: Section, seed: int) -> float:
        model = fit_model(cls, self.train, settings, seed)
        answers = model.predict(self.train.histories, self.items, self.users).values
        return float(np.abs(answers - self.values).mean())


def sweep_cell(test: HeldOutCells, settings: C5Settings, seed: int) -> SweepCell:
    """It depends on nothing but its arguments, so cells can be worked out anywhere."""
    return SweepCell(
        item_clusters=settings.item_clusters,
        user_clusters=settings.user_clusters,
        mae=test.mae(C5, settings, seed),
    )


def sweep(
    data: Dataset,
    item_clusters: Sequence[int],
    user_clusters: Sequence[int],
    settings: C5Settings,
    seeds: int,
    seed: int,
) -> Sweep:
    """Each cell is the model that `settings` give with its counts and `seeds` random starts."""
    grid = [
        _changed(settings, item_clusters=items, user_clusters=users, restarts=seeds)
        for items, users in product(item_clusters, user_clusters)
    ]
    test = HeldOutCells.of(data, seed)
    if not len(test.values):
        return Sweep()
    cells = distribute("Sweep cells", partial(sweep_cell, test, seed=seed), grid, in_turn)
    one_block = C5Settings(item_clusters=1, user_clusters=1, restarts=1)
    return Sweep(
        cells=cells,
        biases_mae=test.mae(C5, one_block, seed),
        svd_mae=None if unmet_need(Svd, data) else test.mae(Svd, SvdSettings(), seed),
        held_out_cells=len(test.values),
        best=min(cells, key=lambda c: (c.mae, c.item_clusters * c.user_clusters), default=None),
    )


def clusterings(
    data: Dataset, settings: C5Settings, seeds: int, seed: int
) -> list[tuple[Positions, Positions]]:
    """The users' and the items' clusters from each of `seeds` fits; UNKNOWN without a cell."""
    fit = partial(_clustering, data, settings)
    return distribute("Clusterings", fit, range(seed, seed + seeds), in_turn)


def _clustering(data: Dataset, settings: C5Settings, seed: int) -> tuple[Positions, Positions]:
    fitted = C5.fit(data, settings, seed)
    return fitted.user_clusters, fitted.item_clusters


def _changed(settings: C5Settings, **changes: Any) -> C5Settings:
    return validate(C5Settings, settings.model_dump() | changes)
