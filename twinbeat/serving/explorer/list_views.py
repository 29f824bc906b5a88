"""The answers of the API as pages show them, with the fillers set apart."""

from collections.abc import Callable
from typing import NamedTuple

from twinbeat.ranking.answers import ListAnswer, Result
from twinbeat.ranking.lists import FILLER
from twinbeat.serving.explorer.cards import Card, CardMaker

LENGTH = 10


class ListEntry(NamedTuple):
    place: int
    card: Card
    result: Result
    causes: list[Card]


class ShownList(NamedTuple):
    model: str
    chosen: list[ListEntry]
    fillers: list[ListEntry]
    """Popular items that stand in where the model had no more."""

    @property
    def items(self) -> set[str]:
        return {entry.card.item for entry in (*self.chosen, *self.fillers)}


class ModelLists(NamedTuple):
    default: str
    main: ShownList
    others: list[ShownList]


def compare(
    catalogue: CardMaker,
    ask: Callable[[str], ListAnswer],
    default: str,
    model: str,
    anchor: str | None = None,
) -> ModelLists:
    """The list of `model`, or else the default's, and those of all the others."""
    lists = {name: _shown(catalogue, ask(name), anchor) for name in catalogue.live.models}
    main = lists.pop(model or default)
    return ModelLists(default, main, list(lists.values()))


def _shown(catalogue: CardMaker, answer: ListAnswer, anchor: str | None) -> ShownList:
    """An entry is told apart from the anchor and from its causes, as well as from other entries."""
    shown, results = ShownList(answer["model"], [], []), answer["results"]
    named = {item for each in results for item in (each["item"], *each.get("because", ()))}
    ids = sorted(named | {anchor} if anchor else named)
    cards = dict(zip(ids, catalogue.cards(map(catalogue.live.position_of, ids)), strict=True))
    for place, result in enumerate(results, 1):
        causes = [cards[item] for item in result.get("because", ())]
        fills = result["source"] == FILLER != shown.model
        entry = ListEntry(place, cards[result["item"]], result, causes)
        (shown.fillers if fills else shown.chosen).append(entry)
    return shown
