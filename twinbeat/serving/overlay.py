"""A release with what was posted since, so that arrivals count before any flow has run."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from twinbeat.directory import Directory
from twinbeat.ids import Id, IdMap, Texts, text_of
from twinbeat.models.base import Model
from twinbeat.query import Anchors, Histories
from twinbeat.ranking.facets import Facets
from twinbeat.ranking.lists import DEPTH, FEATURE_MODEL
from twinbeat.ranking.options import Condition
from twinbeat.ranking.rules import category_names
from twinbeat.ranking.shelf import Shelf
from twinbeat.recommender import Recommender
from twinbeat.rows import UNKNOWN, Mask, Positions, Rows, look_up
from twinbeat.schema import Kind


class PostedEvent(NamedTuple):
    item: str
    value: float
    consumed: bool


class PostedItems(NamedTuple):
    """The last state of each posted item, row for row."""

    ids: pl.Series
    titles: pl.Series
    features: pl.DataFrame
    """The catalogue's columns, typed."""
    column_types: Mapping[str, str]


def with_events(base: Recommender, events: Mapping[str, Sequence[PostedEvent]]) -> Recommender:
    """`events` has each user's, oldest first. It is read at each query, so it may go on growing."""
    parts = {part.name: getattr(base.directory, part.name) for part in fields(Directory)}
    return replace(base, directory=_WithEvents(**parts, kind=base.kind, posted=events))


def with_items(base: Recommender, posted: PostedItems, hidden: Collection[str]) -> Recommender:
    """`hidden` items, posted or not, are in no list: they are withdrawn, expired or blocked."""
    old = base.directory
    known = old.items.to_series()
    ids = pl.concat([known, posted.ids.filter(~posted.ids.is_in(known.implode()))])
    items = IdMap.of(ids) if len(ids) > len(known) else old.items
    positions, everyone = items.find_all(posted.ids), np.arange(len(ids))
    titles = old.titles.to_series().extend_constant("", len(ids) - len(known))

    eligible = look_up(old.shelf.eligible, everyone, False)
    eligible[positions] = True
    eligible &= ~ids.is_in(pl.Series(list(hidden), dtype=pl.String).implode()).to_numpy()
    models = _Amended(base.models, positions, posted.features, eligible)
    plain = Shelf.of(eligible, items.by_text, look_up(old.shelf.popularity, everyone, 0))
    categories = look_up(old.shelf.categories, everyone, UNKNOWN)
    categories[positions] = _categories(old.facets, posted, len(ids))
    shelf = replace(
        old.shelf,
        eligible=eligible,
        text_rank=plain.text_rank,
        popularity=plain.popularity,
        fillers=plain.fillers,
        categories=categories,
        new=look_up(old.shelf.new, everyone, True),
    )
    if stored := shelf.stored:
        holds = look_up(stored.known, everyone, False)
        holds[positions] = holds[_neighbours(models, positions)] = False
        shelf = replace(shelf, stored=stored._replace(known=holds))

    own = Facets.of(posted.features, posted.column_types, old.facets.category)
    own = replace(own, n_items=len(positions))
    directory = replace(
        old,
        items=items,
        titles=Texts.of(titles.scatter(positions, posted.titles)),
        shelf=shelf,
        facets=_WithItems(old.facets.arrays, len(ids), old.facets, own, positions),
    )
    return replace(base, directory=directory, models=models)


@dataclass(frozen=True)
class _WithEvents(Directory):
    kind: Kind
    posted: Mapping[str, Sequence[PostedEvent]]

    def history_of(self, user: Id | None) -> Histories:
        """An event on an item that nobody has described waits for the next refresh."""
        history = super().history_of(user)
        events = None if user is None else self.posted.get(text_of(user))
        if not events:
            return history
        facts = (history.cells.values, history.ages, history.consumed)
        earlier = zip(*(fact.tolist() for fact in facts), strict=True)
        taken = dict(zip(history.cells.columns.tolist(), earlier, strict=True))
        for event in events:
            if (item := self.items.find(event.item)) != UNKNOWN:
                value, _, consumed = taken.pop(item, (0.0, 0.0, False))
                taken[item] = self._value(value, event.value), 0.0, consumed or event.consumed
        values, ages, consumed = np.array(list(taken.values()), np.float32).reshape(-1, 3).T.copy()
        cells = Rows.of_lengths(np.array([len(taken)]), np.array(list(taken)), values)
        return Histories(history.users, cells, ages, consumed > 0)

    def _value(self, before: float, posted: float) -> float:
        if self.kind == "counts":
            return math.log1p(math.expm1(before) + posted)
        return posted if self.kind == "ratings" else 1.0


@dataclass(frozen=True)
class _WithItems(Facets):
    released: Facets
    posted: Facets
    positions: Positions

    def matching(self, conditions: Iterable[Condition]) -> Mask:
        conditions = list(conditions)
        allowed = look_up(self.released.matching(conditions), np.arange(self.n_items), False)
        shared = all(test.column in self.posted.columns for test in conditions)
        allowed[self.positions] = shared and self.posted.matching(conditions)
        return allowed

    def of_item(self, position: int) -> dict[str, list[str | float]]:
        rows = np.flatnonzero(self.positions == position)
        return self.posted.of_item(int(rows[0])) if len(rows) else self.released.of_item(position)


@dataclass(frozen=True, eq=False)
class _Amended(Mapping[str, Model[Any]]):
    """Each model learns of the posted items when it is first asked for."""

    released: Mapping[str, Model[Any]]
    positions: Positions
    features: pl.DataFrame
    eligible: Mask
    ready: dict[str, Model[Any]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Model[Any]:
        if name not in self.ready:
            model = self.released[name].with_items(self.positions, self.features, self.eligible)
            self.ready[name] = model.among(self)
        return self.ready[name]

    def __iter__(self) -> Any:
        return iter(self.released)

    def __len__(self) -> int:
        return len(self.released)


def _neighbours(models: Mapping[str, Model[Any]], items: Positions) -> Positions:
    """Those whose stored lists a posted item could enter."""
    if FEATURE_MODEL not in models or not len(items):
        return items[:0]
    return models[FEATURE_MODEL].propose(Anchors(items), DEPTH).columns


def _categories(facets: Facets, posted: PostedItems, n_items: int) -> Positions:
    """A category that the release lacks gets the next free number."""
    if facets.category not in posted.features.columns:
        return np.full(len(posted.ids), UNKNOWN, np.int32)
    names = category_names(posted.features[facets.category])
    known = facets.category_ids.to_series()
    everything = pl.concat([known, names.drop_nulls()]).unique(maintain_order=True)
    return np.minimum(IdMap.of(everything).find_all(names), n_items - 1)
