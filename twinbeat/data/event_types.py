"""What each type of event means: how much it counts, and what it does to its user's lists."""

import difflib
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from twinbeat.core.schema import Section

REJECTION, NEUTRAL, GLANCE, INTENT, CONVERSION = -1.0, 0.0, 0.2, 0.5, 1.0

_GLANCES = (
    r"(page|product|item|detail|screen)?view(s|ed|ing|item|content|product|details?)?|pv|look(ed)?"
    r"|click(s|ed|through)?|tap(s|ped)?|visit(s|ed)?|browse[sd]?|details?|select(ed)?|preview(ed)?"
)
_CARTS = r"(add(ed)?to)?(cart|basket|bag|wish ?list|watch ?list)s?|(begin|initiate)?checkout"
_COMMON_NAMES = {
    # The first pattern to match whole words decides, so "remove from cart" is no cart.
    r"dislike[sd]?|thumbs? ?down|down ?vote[sd]?|not ?(interested|for me|relevant)|hid(e|den)"
    r"|hated?|reject(s|ed)?|dismiss(ed)?|block(ed)?|swipe ?left": REJECTION,
    r"(remove[sd]?|delete[sd]?)(from\w+)?|un(like|favou?rite|follow|subscribe|save)(s|d|ed)?"
    r"|impressions?|shown?|seen in list|displayed|expos(ed|ure)|skip(s|ped)?|list view(ed)?"
    rf"|view item list|({_CARTS}) (cancel\w*|abandon\w*)|(cancel|abandon)\w* ({_CARTS})": NEUTRAL,
    _GLANCES: GLANCE,
    r"return(s|ed)?|refund(s|ed)?|cancel(s|l?ed|l?ations?)?|chargebacks?": REJECTION,
    r"purchase[sd]?|buys?|bought|order(s|ed)?|transactions?|sales?|paid|complete[sd]?"
    r"|like[sd]?|thumbs? ?up|rat(e|ed|ing)|download(s|ed)?|(play|listen|watch)(s|ed)?(?! list)"
    r"|read|book(ed|ing)|subscribed?": CONVERSION,
    rf"{_CARTS}|wish(ed)?|fav(s|ou?rite[sd]?)?|save[sd]?|bookmark(s|ed)?|product added": INTENT,
}
RARE_SHARE = 0.001


class Meaning(NamedTuple):
    weight: float
    """At most 1. At 0 the event is not learned from; below 0 it rejects its item."""
    consumed: bool
    target: bool


def folded(name: str) -> str:
    """`AddToCart` and `add_to_cart` are one type."""
    return re.sub(r"[\s_-]+", "", name.casefold()) or name


def type_code(name: str | None) -> int:
    """The number that stands for a type, in every workspace and release. 0 is no type."""
    return zlib.crc32(folded(name).encode()) if name else 0


@lru_cache(1024)
def common_weight(name: str) -> float | None:
    """The weight of a name that shops and sites commonly use."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()
    for pattern, weight in _COMMON_NAMES.items():
        if re.search(rf"\b({pattern})\b", spaced) or re.fullmatch(pattern, folded(name)):
            return weight
    return None


class EventTypes(Section):
    """`[types]`, `consumed` and `target`, with what the log itself says."""

    types: dict[str, float] = {}
    consumed: list[str] | None = None
    target: list[str] | None = Field(None, min_length=1)
    usual: list[str | None] = []
    """The strongest types that are more than a stray in the log. Others are weighed by them."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, weight in self.types.items():
            if self._table[folded(name)] != weight:
                raise ValueError(f"`types` gives {name!r} two weights, in different spellings")
        for name in self.target or ():
            if self.given_weight(name) <= 0:
                raise ValueError(f"the `target` {name!r} needs a weight above 0 in `[types]`")
        return self

    @staticmethod
    def suggested(names: list[str]) -> "EventTypes":
        """The defaults for a log of these types, written out."""
        first_spellings = {folded(name): name for name in reversed(names)}
        names = [name for name in names if first_spellings[folded(name)] == name]
        plain = EventTypes().seeing(dict.fromkeys(names, 1))
        return EventTypes(
            types={name: plain.given_weight(name) for name in names},
            consumed=[name for name in names if plain.meaning(name).consumed],
        )

    def seeing(self, counts: Mapping[str | None, int]) -> "EventTypes":
        """`counts` has the events of each type, and under None those that have no type."""
        positive = {name: count for name, count in counts.items() if self.given_weight(name) > 0}
        total = sum(positive.values())
        fewest = RARE_SHARE * total + (total > 100)
        usual = sorted((name for name in positive if positive[name] > fewest), key=repr)
        strongest = (max(usual, key=by) for by in (self.given_weight, _stage) if usual)
        return self.model_copy(update={"usual": list(dict.fromkeys(strongest))})

    def given_weight(self, name: str | None) -> float:
        """From `[types]`, else from the name, on the scale of that table."""
        top = max([1.0, *self.types.values()])
        if name is None:
            return top
        common = common_weight(name)
        return self._table.get(folded(name), 1.0 if common is None else top * common)

    def meaning(self, name: str | None) -> Meaning:
        if name is None:
            return Meaning(1.0, True, self.target is None)
        given = self.given_weight(name)
        strongest = max(map(self.given_weight, self.usual), default=abs(given) or 1)
        weight = min(max(given / strongest, -1.0), 1.0)
        if self.consumed is not None:
            consumed = _is_among(name, self.consumed)
        elif common_weight(name) is None:
            consumed = weight == 1
        else:  # A view takes an item out of lists only where nothing follows views.
            consumed = weight > 0 and _stage(name) >= max(map(_stage, self.usual), default=0)
        return Meaning(weight, consumed, self.target is None or _is_among(name, self.target))

    def unmatched(self, names: Iterable[str]) -> Iterator[tuple[str, bool]]:
        """A report on each configured type that the log lacks, and whether it is a mistake.

        It is if it looks misspelt, or if `consumed` or `target` is left with nothing. A type like a
        purchase that has appeared since they were written is reported too.
        """
        seen = {folded(name): name for name in names}
        lists = {"types": list(self.types), "consumed": self.consumed, "target": self.target}
        for key, configured in lists.items():
            absent = [name for name in configured or () if folded(name) not in seen]
            others = seen.keys() - set(map(folded, configured or ()))
            for name in absent:
                close = difflib.get_close_matches(folded(name), sorted(others), n=1, cutoff=0.8)
                hint = f" Did you mean {seen[close[0]]!r}?" if close else ""
                mistaken = bool(close) or (key != "types" and absent == configured)
                yield f"No event has the type {name!r}, which `{key}` names.{hint}", mistaken
        for key, name in seen.items():
            overlooked = (
                self.consumed and key not in self._table and not self.meaning(name).consumed
            )
            if overlooked and common_weight(name) == CONVERSION:
                yield (
                    f"Events of the type {name!r} are not `consumed`, and not in `[types]`.",
                    False,
                )

    @cached_property
    def _table(self) -> dict[str, float]:
        return {folded(name): weight for name, weight in self.types.items()}


class PostRules(NamedTuple):
    """How a posted event is read."""

    types: EventTypes
    timed: bool
    """Whether it keeps its time. It does not where no source has any."""
    ordered: bool


def _stage(name: str | None) -> float:
    """How far along the way to a purchase the name is. An unfamiliar one may be the end."""
    common = None if name is None else common_weight(name)
    return CONVERSION if common is None else common


def _is_among(name: str, names: list[str]) -> bool:
    return folded(name) in map(folded, names)
