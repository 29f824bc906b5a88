"""Printing for people. Results go to standard output, everything else to standard error."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from twinbeat.ranking.answers import ListAnswer, ValueAnswer, Working

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    print(_inert(text), flush=True)


def complain(text: str) -> None:
    print(_inert(text), file=sys.stderr, flush=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def print_list(answer: ListAnswer) -> None:
    results = answer["results"]
    columns: dict[str, list[object]] = {
        "#": list(range(1, len(results) + 1)),
        "item": [result["item"] for result in results],
        "score": [f"{result['score']:.4g}" for result in results],
        "source": [result["source"] for result in results],
        "title": [result["title"] or "" for result in results],
        "because of": [", ".join(result.get("because", [])) for result in results],
        "reason": ["" if "because" in r else r.get("reason", "") for r in results],
    }
    shown = [[name, *cells] for name, cells in columns.items() if any(cells)]
    if not shown:
        say("No eligible item is left to list.")
    print_table(zip(*shown, strict=True))


def print_value(answer: ValueAnswer) -> None:
    say(f"{answer['value']:.6g}  ({answer['source']})")
    if "working" in answer:
        say()
        _print_working(answer["working"])


def _print_working(working: Working) -> None:
    terms, total = working["terms"], working["total"]
    names = list(dict.fromkeys(name for term in terms for name in term["figures"]))
    rows = [["term", *names, "contribution"]]
    for term in terms:
        label = f"{term['label']} {term.get('user') or term.get('item', '')}".rstrip()
        figures = {name: f"{figure: .4f}" for name, figure in term["figures"].items()}
        cells = (figures.get(name, "") for name in names)
        rows.append([label, *cells, f"{term['contribution']: .4f}"])
    print_table([*rows, ["total", *[""] * len(names), f"{total: .4f}"]])
    if working["scale"] == "log1p":
        say(f"Counts add up in log space: the value is exp({total:.4f}) - 1.")


def _inert(text: str) -> str:
    """Titles and ids come from users' files, and must not steer the terminal."""
    return _CONTROL.sub(" ", text)
