"""Blocks as one HTML page that loads nothing from elsewhere and runs no script."""

from collections.abc import Iterable
from html import escape

from twinbeat.reports.blocks import Block, Heading, Paragraph, Picture, Table

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
LONG_CELL = 48
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 0 auto; padding: 1rem; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.2rem; margin-top: 2.2rem; }
h1, h2, p { max-width: 46rem; overflow-wrap: anywhere; }
img { display: block; max-width: 100%; margin: 1rem 0; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums; }
th, td { padding: .35rem .6rem; border-bottom: 1px solid #dde2e9; text-align: left; }
th { vertical-align: bottom; } td + td { white-space: nowrap; }
td.long { white-space: normal; min-width: 16rem; overflow-wrap: anywhere; }
tr > :first-child { position: sticky; left: 0; background: #fff; padding-left: 0;
                    min-width: 5rem; }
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
        case Table(columns, rows):
            lines = "\n".join([_row("th", columns), *(_row("td", row) for row in rows)])
            return f'<div class="table" tabindex="0"><table>\n{lines}\n</table></div>'


def _row(tag: str, cells: Iterable[str]) -> str:
    tags = (_tag(tag, cell, ' class="long"' * (len(cell) > LONG_CELL)) for cell in cells)
    return f"<tr>{''.join(tags)}</tr>"


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(text)}</{name}>"
