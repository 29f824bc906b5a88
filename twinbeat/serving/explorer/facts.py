"""What a release knows of one item or one user."""

from typing import NamedTuple

import numpy as np

from twinbeat.directory import Directory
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
