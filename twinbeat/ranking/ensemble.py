"""Scorers that are served together, and the kind that orders the others' candidates."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache

from twinbeat.data.query import Query
from twinbeat.models.base import Scorer


@dataclass(frozen=True)
class Ensemble(Scorer):
    """Its lists are made of its members' candidates, in the order of its own `score`."""

    models: Mapping[str, Scorer] = field(default_factory=dict, repr=False)
    """All that it is served with."""

    @abstractmethod
    def members(self, query: Query) -> list[Scorer]:
        """Those of `models` that it asks, the strongest first."""


class Scorers(Mapping[str, Scorer]):
    """In order of preference. Each is built when first asked for, and an ensemble gets the rest."""

    def __init__(self, names: Iterable[str], build: Callable[[str], Scorer]) -> None:
        self._names, self._build = tuple(names), cache(build)
        self._ready: dict[str, Scorer] = {}

    @staticmethod
    def of(scorers: Mapping[str, Scorer]) -> "Scorers":
        """An ensemble lets go of those that it was served with before."""
        alone = {
            name: replace(scorer, models={}) if isinstance(scorer, Ensemble) else scorer
            for name, scorer in scorers.items()
        }
        return Scorers(alone, alone.__getitem__)

    def __getitem__(self, name: str) -> Scorer:
        if name not in self._ready:
            if name not in self._names:
                raise KeyError(name)
            scorer = self._build(name)
            if isinstance(scorer, Ensemble):
                others = (other for other in self if other != name)
                scorer = replace(scorer, models=Scorers(others, self._build))
            self._ready[name] = scorer
        return self._ready[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def feature_model(scorers: Mapping[str, Scorer]) -> Scorer | None:
    """The first that reads the catalogue, and so can know an item that has no events."""
    return next((scorer for scorer in scorers.values() if "features" in scorer.needs), None)
