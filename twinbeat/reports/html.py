"""Blocks as one HTML page that loads nothing from elsewhere and runs no script."""

from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from twinbeat.reports.blocks import Block, Table

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LONG_CELL = 32
PHONE_CHARACTERS = 42
"""A table that is wider becomes a card for each row on a phone."""
TEMPLATES = Environment(
    loader=PackageLoader("twinbeat.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def to_html(title: str, blocks: Iterable[Block]) -> str:
    return TEMPLATES.get_template("report.html").render(
        title=title,
        blocks=blocks,
        policy=POLICY,
        kind=lambda block: type(block).__name__,
        long_columns=_long_columns,
        is_wide=_is_wide,
    )


def _long_columns(table: Table) -> list[bool]:
    places = range(len(table.columns))
    return [any(len(row[place]) > LONG_CELL for row in table.rows) for place in places]


def _is_wide(table: Table) -> bool:
    """Headings wrap at spaces, and so do the cells of a table of two columns."""

    def width(heading: str, *cells: str) -> int:
        unbroken = cells if len(table.columns) > 2 else " ".join(cells).split()
        return 2 + max(map(len, [*heading.split(), *unbroken]), default=0)

    return sum(map(width, table.columns, *table.rows)) > PHONE_CHARACTERS
