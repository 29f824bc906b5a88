"""What users took and rejected, a page at a time."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from twinbeat.data.histories import Histories
from twinbeat.ranking.lookups import Lookups
from twinbeat.serving.explorer.cards import Card, CardMaker

PAGE_SIZE = 20


class Taken(NamedTuple):
    card: Card
    value: float
    disliked: bool
    days_ago: float
    """Before the newest event in the data."""


class Barred(NamedTuple):
    card: Card
    rejected: bool
    """If not, the user consumed it by an event from which nothing is learned."""


RowT = TypeVar("RowT")


class Page(NamedTuple, Generic[RowT]):
    rows: list[RowT]
    start: int
    total: int
    size: int = PAGE_SIZE


def taken(catalogue: CardMaker, history: Histories, start: int) -> Page[Taken]:
    """Newest first."""
    _, items, values = history.cells
    entries = list(range(len(items))[::-1][start:][:PAGE_SIZE])
    disliked = values < np.float32(history.neutral)
    values = np.expm1(values) if catalogue.live.kind == "counts" else values
    rows = [
        Taken(card, float(values[at]), bool(disliked[at]), float(history.ages[at]))
        for at, card in zip(entries, catalogue.cards(items[entries].tolist()), strict=True)
    ]
    return Page(rows, start, len(items))


def barred(catalogue: CardMaker, history: Histories, start: int) -> Page[Barred]:
    if history.barred is None:
        return Page([], start, 0)
    _, items, weights = history.barred
    cards = catalogue.cards(items[start:][:PAGE_SIZE].tolist())
    rows = list(map(Barred, cards, (weights[start:][:PAGE_SIZE] < 0).tolist()))
    return Page(rows, start, len(items))


def busiest_users(lookups: Lookups, most: int) -> dict[str, int]:
    lengths = lookups.histories.lengths()
    busiest = np.argsort(-lengths, kind="stable")[:most].tolist()
    return {lookups.users[user]: int(lengths[user]) for user in busiest if lengths[user]}
