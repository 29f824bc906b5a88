"""Delimited text.

Rows are split by Polars' string functions, because CSV readers either stop at a malformed row or
drop it without its place, and few take a delimiter such as `::`.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from statistics import multimode

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.headers import Headers, header_pattern, later_headers, places_under
from twinbeat.sources.source_settings import Source
from twinbeat.sources.table import (
    TOP_ROWS,
    FileTable,
    column_names,
    find_header,
    fold,
    refuse_many_columns,
)
from twinbeat.sources.text import refuse_long_fields

DELIMITERS = ("\t", "::", ";", ",", "|", "\x01", " ")

_LINE = pl.col("line")
_QUOTED = r' *"(?:[^"]|"")*"'
_TEXT_FORMULA = r'^ *="([^"]*)" *$'
"""How exports keep a spreadsheet from making 7 of 007."""
_DATE_AND_CLOCK = r"(\d[-/.]\d\d?[-/.]\d+) (\d\d?:\d\d)"


class Dialect:
    def __init__(self, delimiter: str, quoted: bool, formulas: bool = True) -> None:
        self.delimiter = delimiter
        self.quoted = quoted
        self.formulas = formulas
        self.escaped = "".join(rf"\x{{{ord(character):x}}}" for character in delimiter)
        self.gap = r"[ \t]+" if delimiter == " " else self.escaped

    def records(self, lines: pl.Series) -> pl.DataFrame:
        """One `line` for each row that is not empty, and whether it leaves a quote `unclosed`.

        A line is `numbered` if a cell starts with a digit or has five in a row, as few names do.
        """
        rows = lines.to_frame().with_columns(unclosed=False)
        if self.quoted and len(self.delimiter) == 1:
            rows = self._join_quoted_lines(lines)
        numbered = _LINE.str.contains(f"^[0-9]|{self.escaped}[0-9]|[0-9]{{5}}")
        rest = pl.when(~pl.col("numbered")).then(_LINE)
        # A row of backticks is a Markdown fence.
        filled = rest.str.contains(rf'[^\s"`\x1a{self.escaped}]').fill_null(True)
        rows = (
            rows.lazy().with_columns(numbered=numbered).filter(filled).collect(engine="streaming")
        )
        return rows.with_columns(_LINE.str.strip_chars()) if self.delimiter == " " else rows

    def _join_quoted_lines(self, lines: pl.Series) -> pl.DataFrame:
        other = rf"[^\n{self.escaped}]"
        plain = rf' *(?:[^ "\n{self.escaped}]{other}*)?'
        after_quote = rf'(?:[^"\n{self.escaped}]{other}*)?'  # As in: "Heroes" live
        lenient = rf"(?:{_QUOTED}{after_quote}|{plain})"
        unclosed = ~_LINE.str.contains(rf"^{lenient}(?:{self.gap}{lenient})*$")
        rows = lines.to_frame().lazy().with_columns(unclosed=unclosed).collect(engine="streaming")
        if not rows["unclosed"].any():
            return rows
        # Only a well-formed row may span lines, so a stray quote costs one row and not the rest.
        strict = rf"(?:{_QUOTED} *|{plain})"
        record = rf"(?m)^{strict}(?:{self.gap}{strict})*$|^.+$"
        records: pl.Series = lines.str.join("\n").str.extract_all(record)[0].alias("line")
        refuse_long_fields(records)
        return records.to_frame().with_columns(unclosed=unclosed)

    def fields(self) -> pl.Expr:
        """Each line as a list of fields, still in their quotes."""
        blanks = self.delimiter == " "
        split = _LINE.str.split(self.gap if blanks else self.delimiter, literal=not blanks)
        if not self.quoted:
            return split
        hides_delimiter = _LINE.str.contains(rf'(?:^|{self.gap}) *"(?:[^"]|"")*{self.gap}')
        careful = (
            (pl.when(hides_delimiter).then(_LINE) + self.delimiter)
            .str.extract_all(rf"(?s)(?:{_QUOTED})?.*?{self.gap}")
            .list.eval(pl.element().str.replace(f"{self.gap}$", ""))
        )
        return pl.coalesce(careful, split)

    def unquote(self, field: pl.Expr) -> pl.Expr:
        if not self.quoted:
            return field
        inner = field.str.strip_chars(" ").str.strip_prefix('"').str.strip_suffix('"')
        unescaped = inner.str.replace_all('""', '"', literal=True)
        text = pl.when(field.str.contains(f"^{_QUOTED} *$")).then(unescaped).otherwise(field)
        return text.str.replace(_TEXT_FORMULA, "$1") if self.formulas else text

    def top(self, records: pl.DataFrame) -> list[list[str]]:
        fields = records.head(TOP_ROWS).select(self.fields()).to_series()
        refuse_many_columns(max(fields.list.len(), default=0))
        return fields.list.eval(self.unquote(pl.element())).to_list()


def delimiter_of_header(
    lines: pl.Series, usual: str, source: Source, expected: Collection[str]
) -> str:
    """`usual`, unless only another delimiter gives a header with all the `expected` names."""
    wanted = set(map(fold, expected))
    if not source.header or len(wanted) < 2:
        return usual
    for delimiter in (usual, *DELIMITERS):
        dialect = Dialect(delimiter, source.quoted)
        with suppress(SourceError):  # A wrong delimiter may give too many columns.
            top = dialect.top(dialect.records(lines.head(10 * TOP_ROWS)))
            if any(wanted <= set(map(fold, row)) for row in top):
                return delimiter
    return usual


def split_lines(
    lines: pl.Series, delimiter: str, source: Source, expected: Collection[str]
) -> FileTable:
    if lines.head(1).str.contains(r"^```\w+\s*$").any():  # A Markdown fence with a language.
        lines = lines.slice(1)
    # One pass spares most files the search for quotes, formulas, rounded ids and JSON.
    is_plain = not _any_holds(lines, r'"|[eE]\+')
    is_odd = not is_plain and _any_holds(lines, r'="|[eE]\+|[{\[]\s*"')
    dialect = Dialect(delimiter, source.quoted and not is_plain, formulas=is_odd)
    records = dialect.records(lines)
    if records.is_empty():
        return FileTable.empty()
    top = dialect.top(records)
    start = find_header(top, expected) + 1 if source.header else 0
    usual_width = max(multimode(map(len, top[start:])), default=0)
    names = column_names(top[start - 1] if source.header else [None] * usual_width)
    if delimiter == " " and usual_width == len(names) + 1:  # One name for a date and its clock.
        records = records.with_columns(_LINE.str.replace(_DATE_AND_CLOCK, "${1}T$2"))

    header_line, numbered = records.select("line", "numbered").row(start - 1)
    records = records.slice(start)
    headers = _later_headers(records, dialect, names, expected, numbered) if source.header else {}

    fields, width = pl.col("fields"), max(len(names), usual_width)
    malformed = fields.list.len() > width
    for place in range(len(names), usual_width):  # Rows may all end in a delimiter.
        malformed |= (
            fields.list.get(place, null_on_oob=True).str.contains(r'[^\s"]').fill_null(False)
        )
    places: Sequence[int | pl.Expr] = range(len(names))
    if headers:
        places, malformed = _under_headers(headers, names, expected, malformed)
        records = records.with_row_index()
    if source.header:
        malformed |= _LINE.eq(header_line)
    cells = {
        str(column): dialect.unquote(fields.list.get(place, null_on_oob=True))
        for column, place in enumerate(places)
    }
    rows = records.lazy().with_columns(fields=dialect.fields())
    rows = rows.select(_LINE, **cells, malformed=pl.col("unclosed") | malformed)
    return FileTable(
        names, rows, _LINE, native_numbers=False, may_have_exponents=is_odd, may_nest=is_odd
    )


def _later_headers(
    records: pl.DataFrame,
    dialect: Dialect,
    names: list[str],
    expected: Collection[str],
    numbered: bool,
) -> Headers:
    """`numbered` tells whether the first header has a number, as a grid's may."""
    if (pattern := header_pattern(names, expected, dialect.gap)) is None:
        return {}
    rows = records.lazy().with_row_index()
    if not numbered:  # The pattern is slow, so it is kept for the few lines without a number.
        rows = rows.filter(~pl.col("numbered")).collect(engine="streaming").lazy()
    rows = rows.filter(_LINE.str.contains(pattern))
    cells = dialect.fields().list.eval(dialect.unquote(pl.element()))
    return later_headers(
        rows.select("index", cells=cells).collect(engine="streaming"), names, expected
    )


def _under_headers(
    headers: Headers, names: list[str], expected: Collection[str], too_wide: pl.Expr
) -> tuple[list[pl.Expr], pl.Expr]:
    """Each column's place in a row, by the header above it, and whether the row is malformed."""
    index = pl.col("index")
    part = pl.lit(pl.Series(list(headers), dtype=pl.UInt32)).search_sorted(index, "right")
    layouts = [places_under(row, header, names, expected) for row, header in headers.items()]
    places = [
        part.replace_strict(dict(enumerate(column)), return_dtype=pl.Int64)
        for column in zip(range(len(names)), *layouts, strict=True)
    ]
    widths = dict(enumerate([0, *map(len, headers.values())]))
    too_wide &= pl.col("fields").list.len() > part.replace_strict(widths, return_dtype=pl.Int64)
    return places, too_wide | index.is_in(list(headers))


def _any_holds(lines: pl.Series, pattern: str) -> bool:
    found = lines.to_frame().lazy().select(_LINE.str.contains(pattern).any())
    return bool(found.collect(engine="streaming").item())
