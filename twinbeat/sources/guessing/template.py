"""A guess, as the commented top of `twinbeat.toml`."""

from typing import Any

import tomli_w

from twinbeat.data.event_types import CONVERSION, EventTypes, common_weight
from twinbeat.sources.guessing.guess import Guess
from twinbeat.sources.source_settings import EventSource, ItemSource

_REMARKS = {
    "path": "a file, folder or glob",
    "header": "so columns go by position, from 1",
    "decimal": "the other mark may group thousands",
    "time_format": "iso, day-first, month-first, epoch-s, epoch-ms or a strftime pattern",
    "timezone": "of times without an offset",
    "rows": "a grid, with a row for each of these",
    "unseen": "besides blank and ?",
    "ordered": "the rows have no time, but are in the order of the events",
    "keep": "other rows are left out",
    "min_value": "a negative quantity is a return",
}
_ENCODING = {"encoding": '"cp1252"  # by default, UTF-8 or cp1252 as each file shows'}
_EVENT_EXAMPLES = {
    "type": '"action"  # tells views from purchases',
    "event_id": '"event_id"  # rows that share one are one event',
    "keep": '[{ column = "quantity", above = 0 }]',
    "snapshot": "true  # each reading replaces the last",
}
_UNTIMED_EXAMPLES = {"ordered": "true  # the rows are in the order of the events"}
_GRID_EXAMPLES = {"unseen": "[0]  # marks for unseen, besides blank and ?", "max_value": "5"}
_ITEM_EXAMPLES = {
    "expires": '"expires_at"',
    "keep": '[{ column = "status", none_of = ["sold"] }]',
}


def sources_toml(guess: Guess) -> str:
    """It ends inside a table, so other top-level keys go before it and other tables after."""
    examples = _GRID_EXAMPLES if guess.events.rows else _EVENT_EXAMPLES
    if not guess.events.rows and guess.events.time is None:
        examples = examples | _UNTIMED_EXAMPLES
    lines = [
        "# How values are read: clicks (presence), ratings (the newest counts) or counts (summed).",
        _assignment("kind", guess.kind),
        *_type_lines(guess.types),
        "",
        "[[events]]",
        *_settings(guess.events, examples, timed=guess.events.time is not None),
    ]
    if (items := guess.items) is not None:
        lines += [
            "",
            "[[items]]",
            *_settings(items, _ITEM_EXAMPLES, timed=bool(items.created or items.expires)),
            "",
            "# Attributes: text, category, tags, number, latitude, longitude, vector or image.",
            "[items.columns]",
            *(_assignment(name, column_type) for name, column_type in items.columns.items()),
        ]
    return "\n".join(lines) + "\n"


def _type_lines(names: list[str]) -> list[str]:
    """A choice that later types would prove wrong is left to the default, which follows the log."""
    if not names:
        return []
    types = EventTypes.suggested(names)
    converts = any(common_weight(name) == CONVERSION for name in names)
    strongest = max(types.types, key=types.types.__getitem__)
    return [
        "",
        "# The types that take an item out of a user's lists, and those that lists should aim at.",
        ("" if converts else "# ") + _assignment("consumed", types.consumed),
        "# " + _assignment("target", [strongest]),
        "",
        "# How much each type counts. 0 is not learned from; below 0 rejects the item.",
        "[types]",
        *(_assignment(name, weight) for name, weight in types.types.items()),
    ]


def _settings(source: EventSource | ItemSource, examples: dict[str, str], timed: bool) -> list[str]:
    chosen = source.model_dump(exclude_defaults=True, exclude={"columns"})
    if timed:
        chosen |= {"time_format": source.time_format, "timezone": source.timezone}
    lines = [
        _assignment(key, value) + (f"  # {_REMARKS[key]}" if key in _REMARKS else "")
        for key, value in chosen.items()
    ]
    examples = _ENCODING | examples
    return lines + [f"# {key} = {value}" for key, value in examples.items() if key not in chosen]


def _assignment(key: str, value: Any) -> str:
    if key == "keep" and isinstance(value, list):  # tomli_w might start a table of its own.
        tests = (", ".join(_assignment(*test) for test in condition.items()) for condition in value)
        return "keep = [" + ", ".join(f"{{ {test} }}" for test in tests) + "]"
    if isinstance(value, list):  # On one line.
        return f"{key} = [{', '.join(_assignment('c', part)[4:] for part in value)}]"
    return tomli_w.dumps({key: value}).strip().replace("\t", r"\t")
