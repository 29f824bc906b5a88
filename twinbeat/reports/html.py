"""Blocks as one HTML page that loads nothing from elsewhere and runs no script."""

from collections.abc import Iterable
from html import escape

from twinbeat.reports.blocks import Block, Heading, Paragraph, Picture, Table

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LONG_CELL = 32
PHONE_CHARACTERS = 42
"""A table that is wider becomes a card for each row on a phone."""
STYLE = """
:root { color-scheme: light dark; --text: #1c2430; --page: #fff; --line: #dde2e9;
        --soft: #566070; --panel: #eef3fb; }
@media (prefers-color-scheme: dark) {
  :root { --text: #e3e7ee; --page: #14181f; --line: #323a47; --soft: #a3adbd; --panel: #1e2836; }
}
body { font: 16px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page);
       max-width: 62rem; margin: 0 auto; padding: 1rem; }
h1 { font-size: 1.6rem; line-height: 1.25; } h2 { font-size: 1.2rem; margin-top: 2.2rem; }
h1, h2, p { max-width: 46rem; overflow-wrap: anywhere; }
h1 + p { font-size: 1.1rem; background: var(--panel); padding: .8rem 1rem; border-radius: .4rem; }
img { display: block; max-width: 100%; margin: 1rem 0; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid var(--line); text-align: left; }
th { vertical-align: bottom; } td { vertical-align: top; } td + td { white-space: nowrap; }
td.long { white-space: normal; min-width: 16rem; overflow-wrap: anywhere; }
tr > :first-child { position: sticky; left: 0; background: var(--page); padding-left: 0;
                    min-width: 5rem; }
@media (max-width: 40rem) {
  td + td, td.long { white-space: normal; min-width: 0; }
  th, td { padding: .35rem; } tr > :first-child { min-width: 0; }
  .wide table, .wide tbody { display: block; }
  .wide tr { display: grid; grid-template-columns: repeat(3, minmax(0, 1fr)); gap: .3rem .6rem;
             padding: .6rem 0; border-bottom: 1px solid var(--line); }
  .wide tr:first-child, .wide td:empty { display: none; }
  .wide td { padding: 0; border: 0; overflow-wrap: anywhere; }
  .wide td::before { content: attr(data-label); display: block; color: var(--soft);
                     font-size: .75rem; }
  .wide td:first-child { font-weight: 600; }
  .wide td.long { grid-column: 1 / -1; }
}
"""


def to_html(title: str, blocks: Iterable[Block]) -> str:
    head = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
        _tag("title", title),
        f"<style>{STYLE}</style>",
        _tag("h1", title),
    )
    return "\n".join([*head, *map(_render, blocks), "</html>\n"])


def _render(block: Block) -> str:
    match block:
        case Heading(text):
            return _tag("h2", text)
        case Paragraph(text):
            return _tag("p", text)
        case Picture():
            return f'<img alt="{escape(block.description)}" src="{block.uri}">'
        case Table():
            return _table(block)


def _table(table: Table) -> str:
    columns, rows = table
    lines = ["".join(_tag("th", name) for name in columns)]
    long = [any(len(row[place]) > LONG_CELL for row in rows) for place in range(len(columns))]
    lines += ["".join(map(_cell, columns, row, long)) for row in rows]
    body = "\n".join(f"<tr>{line}</tr>" for line in lines)
    classes = "table wide" if _is_wide(table) else "table"
    return f'<div class="{classes}" tabindex="0"><table>\n{body}\n</table></div>'


def _is_wide(table: Table) -> bool:
    """Headings wrap at spaces, and so do the cells of a table of two columns."""

    def width(heading: str, *cells: str) -> int:
        unbroken = cells if len(table.columns) > 2 else " ".join(cells).split()
        return 2 + max(map(len, [*heading.split(), *unbroken]), default=0)

    return sum(map(width, table.columns, *table.rows)) > PHONE_CHARACTERS


def _cell(column: str, text: str, long: bool) -> str:
    return _tag("td", text, f' data-label="{escape(column)}"' + ' class="long"' * long)


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"
