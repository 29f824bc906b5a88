"""What a question returns, in Python, in `--json` and over HTTP."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict  # The only one that pydantic describes on Python 3.11.


class Result(TypedDict):
    item: str
    title: str | None
    score: float
    source: str
    reason: NotRequired[str]
    """Why it is in a user's list, in plain words. Every result of `recommend` has one."""
    because: NotRequired[list[str]]
    """Items of the user's that led to this one."""


class ListAnswer(TypedDict):
    release: str
    model: str
    results: list[Result]


class WorkedLine(TypedDict):
    label: str
    user: NotRequired[str]
    item: NotRequired[str]
    """The neighbour that the line is about."""
    figures: dict[str, float]
    contribution: float


class Working(TypedDict):
    scale: Literal["value", "log1p"]
    """Whether the contributions add up to the value or, on counts, to log(1 + value)."""
    total: float
    terms: list[WorkedLine]


class ValueAnswer(TypedDict):
    release: str
    model: str
    value: float
    source: str
    working: NotRequired[Working]
