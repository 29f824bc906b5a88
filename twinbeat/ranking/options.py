"""What one request may ask for. The command line, Python and HTTP all validate it here."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice, starmap
from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from twinbeat.core.ids import Id, text_of
from twinbeat.core.schema import Section

Mode = Literal["next", "alternatives"]
Operator = Literal["=", "<", "<=", ">", ">="]

MOST_PLACES = 10_000
MOST_EXCLUDED = 1_000
MOST_VIEWED = 100
MOST_LIKED = 20
MOST_CONDITIONS = 100
LONGEST_VALUE = 200
"""Longer texts, such as descriptions, are not stored for filtering."""

_CONDITION = re.compile(r"([^<>=]+)(<=|>=|<|>|=)(.*)", re.DOTALL)


class Filter(NamedTuple):
    column: str
    operator: Operator
    value: str


def condition(column: str, operator: Operator, value: object) -> Filter:
    """With the value written as the catalogue stores it."""
    return Filter(column, operator, unicodedata.normalize("NFC", text_of(value)))


class Options(Section):
    k: int = Field(10, ge=1, le=MOST_PLACES)
    offset: int = Field(0, ge=0, le=MOST_PLACES)
    exclude: tuple[Id, ...] = Field((), max_length=MOST_EXCLUDED)
    where: tuple[Filter, ...] = ()
    """All must hold, except that an item need equal only one of the values given for a column."""

    @field_validator("where", mode="before")
    @classmethod
    def _read_conditions(cls, where: object) -> list[Filter]:
        conditions = list(starmap(condition, islice(_parts(where), MOST_CONDITIONS + 1)))
        if len(conditions) > MOST_CONDITIONS:
            raise ValueError(f"give at most {MOST_CONDITIONS} conditions")
        if any(len(test.value) > LONGEST_VALUE for test in conditions):
            raise ValueError(f"a value may have at most {LONGEST_VALUE} characters")
        return conditions


class SimilarOptions(Options):
    mode: Mode = "next"


class ForYouOptions(Options):
    viewed: tuple[Id, ...] = Field((), max_length=MOST_VIEWED)
    """Oldest first."""
    liked: tuple[Id, ...] = Field((), max_length=MOST_LIKED)


def _parts(where: object) -> Iterator[tuple[Any, Any, Any]]:
    """From texts such as "price<=50", or a mapping to a value, values, or {"<=": 50}."""
    if isinstance(where, Mapping):
        for column, wanted in where.items():
            if isinstance(wanted, Mapping):
                yield from ((column, operator, bound) for operator, bound in wanted.items())
            else:  # No item has the empty value, so no values leave no items.
                yield from ((column, "=", value) for value in _several(wanted) or [""])
    elif where is not None:
        for text in _several(where):
            if not (match := _CONDITION.fullmatch(text) if isinstance(text, str) else None):
                raise ValueError(f"write {text!r:.80} like category=furniture or price<=50")
            yield match[1].strip(), match[2], match[3].strip()


def _several(given: object) -> list[object]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
