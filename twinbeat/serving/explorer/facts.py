"""What a release knows of one item or one user."""

import math
from typing import NamedTuple

import numpy as np

from twinbeat.directory import Directory
from twinbeat.ids import IdMap
from twinbeat.ranking.facets import Facets
from twinbeat.recommender import Recommender
from twinbeat.rows import UNKNOWN


class Card(NamedTuple):
    item: str
    title: str
    category: str
    eligible: bool


class Taken(NamedTuple):
    card: Card
    value: float
    days_ago: float
    """Before the newest event in the data."""


def card(directory: Directory, position: int) -> Card:
    shelf, facets = directory.shelf, directory.facets
    number = int(shelf.categories[position])
    named = number != UNKNOWN and number < len(facets.category_ids)
    category = facets.category_ids[number] if named else ""
    eligible = bool(shelf.eligible[position])
    return Card(directory.items[position], directory.titles[position], category, eligible)


def columns_of(facets: Facets, position: int) -> dict[str, list[str | float]]:
    """The item's values in the columns that can be filtered, where it has any."""
    posted = np.flatnonzero(getattr(facets, "positions", np.empty(0)) == position)
    if len(posted):  # It was posted after the release was made.
        return columns_of(vars(facets)["posted"], int(posted[0]))
    columns = enumerate(facets.columns)
    values = {column: _values(facets, f"facet{number}", position) for number, column in columns}
    return {column: found for column, found in values.items() if found}


def history_of(live: Recommender, user: str, most: int) -> tuple[list[Taken], int]:
    """The newest entries, newest first, and how many there are in all."""
    history = live.directory.history_of(user)
    _, items, values = history.cells
    values = np.expm1(values) if live.kind == "counts" else values
    taken = [
        Taken(card(live.directory, int(items[at])), float(values[at]), float(history.ages[at]))
        for at in reversed(range(len(items))[-most:])
    ]
    return taken, len(items)


def busiest_users(directory: Directory, most: int) -> dict[str, int]:
    lengths = directory.histories.cells.lengths
    busiest = np.argsort(-lengths, kind="stable")[:most].tolist()
    return {directory.users[user]: int(lengths[user]) for user in busiest if lengths[user]}


def _values(facets: Facets, name: str, position: int) -> list[str | float]:
    arrays = facets.arrays
    if name in arrays:
        return [cell for cell in arrays[name][position:][:1].tolist() if not math.isnan(cell)]
    entries = np.flatnonzero(arrays[f"{name}_items"] == position)
    texts = IdMap.unpack(arrays, f"{name}_values")
    return [texts[at - 1] for at in np.searchsorted(arrays[f"{name}_starts"], entries, "right")]
