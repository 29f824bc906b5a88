"""Answering questions by id. The command line, Python and exports all come through here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NotRequired, TypedDict

import numpy as np

from twinbeat.directory import Directory
from twinbeat.errors import NotFoundError, SettingsError
from twinbeat.ids import Id
from twinbeat.models import REGISTRY, model_class
from twinbeat.models.base import Model, Predictions
from twinbeat.query import Anchors, Histories, Query
from twinbeat.ranking.lists import FILLER, rank
from twinbeat.rows import UNKNOWN, Positions, Rows
from twinbeat.schema import Kind

MAX_EVIDENCE = 3


class Result(TypedDict):
    item: str
    title: str | None
    score: float
    source: str
    because: NotRequired[list[str]]
    """Items of the user's that led to this one."""


class ListAnswer(TypedDict):
    release: str
    model: str
    results: list[Result]


class ValueAnswer(TypedDict):
    release: str
    model: str
    value: float
    source: str


@dataclass(frozen=True, repr=False)
class Recommender:
    release: str
    kind: Kind
    directory: Directory
    models: Mapping[str, Model[Any]]

    def __repr__(self) -> str:
        return f"<Recommender of release {self.release} with {', '.join(self.models)}>"

    def similar(self, item: Id, k: int = 10, model: str | None = None) -> ListAnswer:
        """The items most like `item`."""
        anchors = Anchors(np.array([self.position_of(item)], np.int32))
        return self._answer(self.list_model(model), anchors, k)

    def recommend(self, user: Id, k: int = 10, model: str | None = None) -> ListAnswer:
        """Items for `user`. An unknown user gets popular items."""
        return self._answer(self.list_model(model), self._history_of(user), k)

    def predict(self, user: Id, item: Id, model: str | None = None) -> ValueAnswer:
        """The value that `user` would give `item`, in the data's own units."""
        scorer = self.value_model(model)
        items = np.array([self.position_of(item)], np.int32)
        values, sources = self.predict_all(scorer, self._history_of(user), items)
        return ValueAnswer(
            release=self.release, model=scorer.name, value=float(values[0]), source=str(sources[0])
        )

    def describe(self, item: Id) -> dict[str, Any]:
        """An item's title, whether lists may hold it, and what each model says of it."""
        position = self.position_of(item)
        facts = {name: self.models[name].describe_item(position) for name in self.models}
        return {
            "item": self.directory.items[position],
            "title": self.directory.titles[position] or None,
            "eligible": bool(self.directory.shelf.eligible[position]),
            **{name: fact for name, fact in facts.items() if fact},
        }

    def predict_all(self, model: Model[Any], histories: Histories, items: Positions) -> Predictions:
        values, sources = model.predict(histories, items)
        return Predictions(np.expm1(values) if self.kind == "counts" else values, sources)

    def position_of(self, item: Id) -> int:
        position = self.directory.items.find(item)
        if position == UNKNOWN:
            raise NotFoundError(
                f"Item {item!r} not found in release {self.release}. "
                "Ids are matched exactly; a new item is known after the next refresh."
            )
        return position

    def list_model(self, name: str | None) -> Model[Any]:
        """The named model, or the first in the registry that this release has."""
        name = name or next(name for name in REGISTRY if name in self.models)
        if name not in self.models:
            raise NotFoundError(
                f"Release {self.release} has no model {model_class(name).name!r}, only "
                f"{', '.join(self.models)}. Fit it with `twinbeat retrain --model {name}`."
            )
        return self.models[name]

    def value_model(self, name: str | None) -> Model[Any]:
        able = (name for name in REGISTRY if name in self.models)
        return self.list_model(
            name or next((name for name in able if model_class(name).predicts_values), None)
        )

    def _history_of(self, user: Id) -> Histories:
        return self.directory.histories.take(np.array([self.directory.users.find(user)]))

    def _answer(self, model: Model[Any], query: Query, k: int) -> ListAnswer:
        items, titles = self.directory.items, self.directory.titles
        lists = rank(model, query, self.directory.shelf, checked_length(k))
        sources = lists.sources(model, query)
        results = [
            Result(item=items[item], title=titles[item] or None, score=score, source=source)
            for item, score, source in zip(
                lists.rows.columns.tolist(), lists.rows.values.tolist(), sources, strict=True
            )
        ]
        if isinstance(query, Histories):
            self._add_evidence(results, model.evidence(query, lists.rows.columns))
        return ListAnswer(release=self.release, model=model.name, results=results)

    def _add_evidence(self, results: list[Result], evidence: Rows) -> None:
        for place, result in enumerate(results):
            causes = evidence.columns[evidence.span(place)][:MAX_EVIDENCE]
            if len(causes) and result["source"] != FILLER:
                result["because"] = [self.directory.items[cause] for cause in causes]


def checked_length(k: int) -> int:
    if not isinstance(k, Integral) or k < 1:
        raise SettingsError(f"k must be a whole number of at least 1, not {k!r}.")
    return int(k)
