"""Answering questions by id. The command line, Python and exports all come through here."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from twinbeat.core.errors import NotFoundError, SettingsError
from twinbeat.core.ids import Id, text_of
from twinbeat.core.rows import UNKNOWN, Positions
from twinbeat.core.schema import validate
from twinbeat.data.histories import Histories
from twinbeat.data.kinds import Kind
from twinbeat.data.query import Query
from twinbeat.models.base import Predictions, Scorer, Term
from twinbeat.ranking.answers import ListAnswer, Result, ValueAnswer, WorkedLine, Working
from twinbeat.ranking.ensemble import Ensemble
from twinbeat.ranking.inventory import Inventory
from twinbeat.ranking.lists import Lists, credit_labels, rank
from twinbeat.ranking.lookups import Lookups
from twinbeat.ranking.options import ForYouOptions, Mode, SimilarOptions
from twinbeat.ranking.reasons import reasons_for


@dataclass(frozen=True, repr=False)
class Recommender:
    release: str
    kind: Kind
    lookups: Lookups
    models: Mapping[str, Scorer]
    """In order of preference."""
    choices: tuple[str, ...] = ()
    """The models that a retrain could add."""

    def __repr__(self) -> str:
        return f"<Recommender of release {self.release} with {', '.join(self.models)}>"

    def at(self, time: float) -> Recommender:
        """With the items that are eligible at this later time."""
        lookups = self.lookups.at(time)
        return self if lookups is self.lookups else replace(self, lookups=lookups)

    def similar(
        self, item: Id, k: int = 10, model: str | None = None, **options: Any
    ) -> ListAnswer:
        """What is taken next after `item`, or its alternatives. See `SimilarOptions`."""
        asked = validate(SimilarOptions, {"k": k, **options})
        lookups, position = self.lookups, self.position_of(item)
        scorer = self.list_model(model, asked.mode)
        within = lookups.inventory.categories[position] if asked.mode == "alternatives" else UNKNOWN
        query = Query.about(np.array([position], np.int32), lookups.positions_of(asked.exclude))
        inventory = lookups.inventory_for(asked.where, int(within))
        lists = self.rank(scorer, query, asked.offset + asked.k, inventory)
        results = self._results(scorer, query, lists)[asked.offset :]
        return ListAnswer(release=self.release, model=scorer.name, results=results)

    def stored_similar(
        self, item: Id, k: int = 10, model: str | None = None, **options: Any
    ) -> ListAnswer | None:
        """What `similar` gives, if the stored neighbours settle it. No model is asked."""
        asked, lookups = validate(SimilarOptions, {"k": k, **options}), self.lookups
        stored = lookups.inventory.stored
        if not stored or asked.mode != "next" or (model and model != self._ensemble.name):
            return None
        position, end = self.position_of(item), asked.offset + asked.k
        inventory = lookups.inventory_for(asked.where)
        if inventory.cap or inventory.new_share or not stored.known[position]:
            return None
        ids, title, sources = lookups.items, lookups.facets.title, self._stored_sources
        row = stored.row(position, inventory.eligible)
        if unwanted := set(map(text_of, asked.exclude)):
            row = [entry for entry in row if ids[entry[0]] not in unwanted]
        if len(row) < end:
            return None
        results: list[Result] = [
            {
                "item": ids[at],
                "title": title(at) or None,
                "score": score,
                "source": sources[credit],
            }
            for at, score, credit in row[asked.offset : end]
        ]
        return {"release": self.release, "model": self._ensemble.name, "results": results}

    def recommend(
        self, user: Id | None = None, k: int = 10, model: str | None = None, **options: Any
    ) -> ListAnswer:
        """Items for `user`; popular ones if nothing is known of them. See `ForYouOptions`."""
        asked = validate(ForYouOptions, {"k": k, **options})
        scorer, lookups, length = self.list_model(model), self.lookups, asked.offset + asked.k
        unwanted = lookups.positions_of(asked.exclude)
        query = Query(lookups.history_of(user), unwanted=unwanted)
        if asked.viewed:
            viewing = lookups.positions_of(asked.viewed)[None]
            query = replace(query, viewing=viewing, view_value=self._view_value)
        lists = self.rank(
            scorer, query, length, lookups.inventory_for(asked.where, liked=asked.liked)
        )
        results = self._results(scorer, query, lists)
        if asked.liked and len(results) < length:
            others, listed = lookups.inventory_for(asked.where), lists.rows.columns
            others = others.without(tuple(np.unique(others.categories[listed]).tolist()))
            query = replace(query, unwanted=np.append(unwanted, listed))
            rest = self.rank(scorer, query, length - len(listed), others)
            scores = np.minimum(rest.rows.values, lists.rows.values.min(initial=np.inf))
            results += self._results(
                scorer, query, rest._replace(rows=rest.rows.with_values(scores))
            )
        return ListAnswer(release=self.release, model=scorer.name, results=results[asked.offset :])

    def predict(
        self, user: Id, item: Id, model: str | None = None, explain: bool = False
    ) -> ValueAnswer:
        """The value that `user` would give `item`, in the data's own units."""
        scorer = self.value_model(model or (self._explainer().name if explain else None))
        history, position = self.lookups.history_of(user), self.position_of(item)
        values, sources = self.predict_all(scorer, history, *np.array([[0], [position]], np.int32))
        answer = ValueAnswer(
            release=self.release, model=scorer.name, value=float(values[0]), source=str(sources[0])
        )
        if explain:
            terms = scorer.working(history, position)
            answer["working"] = Working(
                scale="log1p" if self.kind == "counts" else "value",
                total=math.fsum(term.contribution for term in terms),
                terms=[self._worked_line(term) for term in terms],
            )
        return answer

    def describe(self, item: Id) -> dict[str, Any]:
        """An item's title, whether lists may hold it, and what each model says of it."""
        position = self.position_of(item)
        facts = {name: self.models[name].describe_item(position) for name in self.models}
        return {
            "item": self.lookups.items[position],
            "title": self.lookups.facets.title(position) or None,
            "eligible": bool(self.lookups.inventory.eligible[position]),
            **{name: fact for name, fact in facts.items() if fact},
        }

    def rank(self, scorer: Scorer, query: Query, k: int, among: Inventory | None = None) -> Lists:
        """The lists of a batch, by position."""
        return rank(scorer, query, among or self.lookups.inventory, k, self.models)

    def predict_all(
        self, model: Scorer, histories: Histories, rows: Positions, items: Positions
    ) -> Predictions:
        values, sources = model.predict(histories, items, rows)
        return Predictions(np.expm1(values) if self.kind == "counts" else values, sources)

    def position_of(self, item: Id) -> int:
        position = self.lookups.items.find(item)
        if position == UNKNOWN:
            raise NotFoundError(
                f"Item {item!r} not found in release {self.release}. "
                "Ids are matched exactly; a new item is known after the next refresh."
            )
        return position

    def history_length(self, user: Id | None) -> int:
        """In the release. It is quick even where working in the user's posts is not."""
        position = UNKNOWN if user is None else self.lookups.users.find(user)
        return 0 if position == UNKNOWN else len(self.lookups.histories.of_one(position).ages)

    def list_model(self, name: str | None, mode: Mode = "next") -> Scorer:
        """The named model, or the first that suits the mode. Likeness of features comes first."""
        if name:
            return self._named(name)
        if mode == "alternatives":
            alike = [model for model in self.models.values() if model.finds_alternatives]
            if alike:
                return max(alike, key=lambda model: "features" in model.needs)
        return self.models[next(iter(self.models))]

    def value_model(self, name: str | None) -> Scorer:
        able = None if name else self._first(lambda model: model.predicts_values)
        return able or self.list_model(name)

    def vector_model(self, name: str | None) -> Scorer:
        model = self._named(name) if name else self._first(lambda model: model.has_vectors)
        if not model:
            raise NotFoundError(
                f"No model of release {self.release} has vectors. "
                "Fit one with `twinbeat retrain --model als`."
            )
        return model

    def _explainer(self) -> Scorer:
        telling = self._first(lambda model: self.kind in model.explains)
        if not (model := telling or self._first(lambda model: bool(model.explains))):
            raise NotFoundError(
                f"No model of release {self.release} can show its working. "
                "Fit one with `twinbeat retrain --model user-knn`."
            )
        return model

    def _named(self, name: str) -> Scorer:
        if name in self.models:
            return self.models[name]
        if name not in self.choices:
            choices = ", ".join(dict.fromkeys([*self.choices, *self.models]))
            raise SettingsError(f"There is no model {name!r}. Choose from: {choices}.")
        raise NotFoundError(
            f"Release {self.release} has no model {name!r}, only {', '.join(self.models)}. "
            f"Fit it with `twinbeat retrain --model {name}`."
        )

    def _first(self, suits: Callable[[Scorer], bool]) -> Scorer | None:
        return next(filter(suits, self.models.values()), None)

    def _worked_line(self, term: Term) -> WorkedLine:
        figures = {name: float(figure) for name, figure in term.figures.items()}
        line = WorkedLine(label=term.label, figures=figures, contribution=float(term.contribution))
        if term.user != UNKNOWN:
            line["user"] = self.lookups.users[term.user]
        if term.item != UNKNOWN:
            line["item"] = self.lookups.items[term.item]
        return line

    @cached_property
    def _ensemble(self) -> Ensemble:
        """The one whose neighbours are stored."""
        return next(model for model in self.models.values() if isinstance(model, Ensemble))

    @cached_property
    def _stored_sources(self) -> list[str]:
        members = self._ensemble.members(Query.about(np.empty(0, np.int32)))
        return credit_labels(self._ensemble, members)

    @cached_property
    def _view_value(self) -> float:
        """A view shows interest: it counts as the top rating, one count, or a click."""
        if self.kind == "ratings":
            top = self.lookups.histories.standards.scale.highest
            return top if math.isfinite(top) else 1.0
        return math.log1p(1) if self.kind == "counts" else 1.0

    def _results(self, model: Scorer, query: Query, lists: Lists) -> list[Result]:
        ids, title, (_, items, scores) = self.lookups.items, self.lookups.facets.title, lists.rows
        sources = lists.sources(model, query)
        entries = zip(items.tolist(), scores.tolist(), sources, strict=True)
        results: list[Result] = [
            {"item": ids[item], "title": title(item) or None, "score": score, "source": source}
            for item, score, source in entries
        ]
        if query.who is not None:
            reasons = reasons_for(model, query, lists, self.lookups.inventory.popularity)
            for result, (text, causes) in zip(results, reasons, strict=True):
                result["reason"] = text
                if causes:
                    result["because"] = [ids[cause] for cause in causes]
        return results
