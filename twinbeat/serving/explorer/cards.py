"""Items as pages show them: with the fields and the picture that tell them apart."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fastapi import Request

from twinbeat.core.rows import UNKNOWN
from twinbeat.pipeline.releases.release import Release
from twinbeat.pipeline.workspace import Workspace
from twinbeat.ranking.recommender import Recommender
from twinbeat.serving.explorer.thumbnails import local_file
from twinbeat.serving.explorer.unlisted import UNRECORDED, Obstacle, moment, obstacles

USUAL_FIELDS = 3
COORDINATES = ("latitude", "longitude")


class Card(NamedTuple):
    item: str
    title: str
    fields: dict[str, str]
    pictures: list[str]
    """The image columns in which it has a local file."""
    obstacles: list[Obstacle]
    """Empty if lists may hold it."""


@dataclass(frozen=True)
class CardMaker:
    """The items of the one release that a request is answered from."""

    live: Recommender
    workspace: Workspace
    _made: dict[int, Card] = field(default_factory=dict)

    @staticmethod
    def of(request: Request) -> "CardMaker":
        return CardMaker(request.app.state.live.current(), request.app.state.workspace)

    def card(self, position: int) -> Card:
        """With every field. The lists of a page share most of their items."""
        if position not in self._made:
            self._made[position] = self._make_card(position)
        return self._made[position]

    def _make_card(self, position: int) -> Card:
        lookups = self.live.lookups
        title, values = lookups.facets.title(position), lookups.facets.of_item(position)
        images = {name: values.pop(name) for name in lookups.facets.images if name in values}
        pictures = [name for name, (path,) in images.items() if self._file(path)]
        fields = {name: ", ".join(map(figure, values[name])) for name in values}
        fields = {name: text for name, text in fields.items() if text != title}
        return Card(lookups.items[position], title, fields, pictures, self._obstacles(position))

    def cards(self, positions: Iterable[int]) -> list[Card]:
        """With a few fields each, and any more that it takes to tell those of one title apart."""
        cards, by_title = list(map(self.card, positions)), defaultdict(list)
        for card in cards:
            by_title[card.title].append(card)
        shown = {title: self._telling_fields(twins) for title, twins in by_title.items()}
        return [
            card._replace(fields={n: card.fields[n] for n in shown[card.title] if n in card.fields})
            for card in cards
        ]

    def dates(self, position: int) -> dict[str, str]:
        availability = self.live.lookups.availability
        times = {
            "created": availability.created[position],
            "expires": availability.expires[position],
        }
        return {name: moment(at) for name, at in times.items() if np.isfinite(at)}

    def picture_file(self, item: str, column: str) -> Path | None:
        lookups = self.live.lookups
        position = lookups.items.find(item)
        if position == UNKNOWN or column not in lookups.facets.images:
            return None
        paths = lookups.facets.of_item(position).get(column)
        return self._file(paths[0]) if paths else None

    def _file(self, path: str | float) -> Path | None:
        return local_file(self.workspace.root, str(path))

    def _telling_fields(self, twins: list[Card]) -> list[str]:
        def groups(names: list[str]) -> int:
            return len({tuple(map(card.fields.get, names)) for card in twins})

        types = self.live.lookups.facets.types
        present = dict.fromkeys(name for card in twins for name in card.fields)
        chosen = [name for name in present if types.get(name) not in COORDINATES][:USUAL_FIELDS]
        for name in sorted(present, key=lambda name: types.get(name) in COORDINATES):
            if groups([*chosen, name]) > groups(chosen):
                chosen.append(name)
        return chosen

    def _obstacles(self, position: int) -> list[Obstacle]:
        lookups = self.live.lookups
        if lookups.inventory.eligible[position]:
            return []
        if not self._records_availability:
            return [UNRECORDED]
        # The inventory may be a moment behind the clock.
        now = min(time.time(), np.nextafter(lookups.good_until, -np.inf))
        return obstacles(lookups.availability, position, now) or [UNRECORDED]

    @cached_property
    def _records_availability(self) -> bool:
        try:
            return Release(self.workspace.releases / self.live.release).manifest.format > 1
        except FileNotFoundError:  # Pruned, but still mapped.
            return False


def figure(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)
