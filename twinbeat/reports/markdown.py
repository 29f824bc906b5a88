"""Blocks as Markdown, for Prefect artifacts."""

import re
from collections.abc import Iterable

from twinbeat.reports.blocks import Block, Heading, Paragraph, Picture, Table

_ACTIVE = re.compile(r"[\\`*\[\]<>|&#~!@$]|:(?=//)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])")


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_render, blocks))


def _render(block: Block) -> str:
    match block:
        case Heading(text):
            return f"### {_escape(text)}"
        case Paragraph(text):
            return _escape(text)
        case Picture():
            return f"![{_escape(block.description)}]({block.uri})"
        case Table(columns, rows):
            lines = [columns, ["---"] * len(columns), *rows]
            return "\n".join(f"| {' | '.join(map(_escape, line))} |" for line in lines)


def _escape(text: str) -> str:
    """File names, titles and reasons must not turn into links, markup or table cells."""
    return _ACTIVE.sub(r"\\\g<0>", " ".join(text.split()))
