"""Headers further down a file, which exports that were joined end to end leave there."""

import re
from collections.abc import Collection, Sequence

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.names import EVENT_COLUMNS, ITEM, USER
from twinbeat.sources.table import fold

Headers = dict[int, list[str]]
"""The folded names in each later header, by its row from 0."""


def later_headers(rows: pl.DataFrame, names: Sequence[str], expected: Collection[str]) -> Headers:
    """Among `rows`, which have an `index` and a list of `cells`. `names` are the first header's."""
    first = set(map(fold, names))
    wanted = first & set(map(fold, expected))
    known = sorted({*filter(_has_letter, first), *EVENT_COLUMNS})
    folded = pl.element().str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\W_]", "")
    rows = rows.filter(pl.col("cells").list.eval(folded.is_in(known)).list.sum() > 1)
    headers: Headers = {}
    for cells, indices in rows.group_by("cells").agg("index").iter_rows():
        row = [fold((cell or "").strip()) for cell in cells]
        if _is_header(set(row) - {""}, first, wanted):
            headers |= dict.fromkeys(indices, row)
    return dict(sorted(headers.items()))


def header_pattern(names: Sequence[str], expected: Collection[str], gap: str) -> str | None:
    """Matches every line that `later_headers` could accept, and few others."""
    words = [word for word in map(fold, names) if _has_letter(word)]
    wanted = [word for word in words if word in set(map(fold, expected))]
    if not words:
        return None
    spelt = ("[^[:alnum:]]*".join(map(re.escape, word)) for word in {*wanted, words[0], *USER})
    return rf"(?i)(?:^|{gap})[^[:alnum:]]*(?:{'|'.join(sorted(spelt))})[^[:alnum:]]*(?:{gap}|$)"


def places_under(
    row: int, header: list[str], names: Sequence[str], expected: Collection[str]
) -> list[int | None]:
    """Where each column of the first header stands under a later one."""
    first = list(map(fold, names))
    if header[: len(first)] == first:
        return list(range(len(first)))
    wanted = set(map(fold, expected))
    for name, folded in zip(names, first, strict=True):
        if folded in wanted and folded not in header:
            raise SourceError(
                f"record {row + 1:,} is a second header, with no column {name!r}; "
                "give it the names of the first, or save each export as its own file"
            )
    return [header.index(folded) if folded in header else None for folded in first]


def _is_header(cells: set[str], first: set[str], wanted: set[str]) -> bool:
    """Cells of data may equal a name or two, as `Size` and `Color` do in a shop's options."""
    if len(cells & wanted) > 1:
        return wanted <= cells or len(cells & first) > len(cells) / 2
    named = {name for name in first if not re.fullmatch(r"column\d+", name)}
    if cells == named:
        return all(map(_has_letter, cells))
    is_log = len(wanted) > 1 and cells <= EVENT_COLUMNS
    return is_log and not cells.isdisjoint(USER) and not cells.isdisjoint(ITEM)


def _has_letter(word: str) -> bool:
    return any(map(str.isalpha, word))
