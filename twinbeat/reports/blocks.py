"""The parts that a report is made of. They hold plain text; each format escapes it."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, TypeAlias

MAX_ROWS = 200


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]

    @staticmethod
    def of(records: Iterable[Mapping[str, object]]) -> "Table":
        """Columns with nothing in them are left out, and so are rows past `MAX_ROWS`."""
        records = list(records)
        keys = dict.fromkeys(k for record in records for k in record if record[k] is not None)
        rows = [[show(record.get(key)) for key in keys] for record in records[:MAX_ROWS]]
        if len(records) > MAX_ROWS:
            rows.append([f"and {len(records) - MAX_ROWS:,} more", *[""] * (len(keys) - 1)])
        return Table([key.replace("_", " ") for key in keys], rows)


class Picture(NamedTuple):
    description: str
    png: bytes

    @property
    def uri(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.png).decode()


Block: TypeAlias = Heading | Paragraph | Table | Picture


def show(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float():
            return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
        case datetime():
            return f"{value:%Y-%m-%d %H:%M:%S}"
        case list():
            return ", ".join(map(show, value))
        case dict():
            return ", ".join(f"{key} {show(entry)}" for key, entry in value.items())
    return str(value)


def listing(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
