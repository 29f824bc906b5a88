"""Cells as text, ids and numbers. What cannot be read becomes null."""

from typing import overload

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.source_settings import DecimalMark

MISSING = [
    *("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "-"),
    *("NULL", "null", "(null)", r"\N", "None", "undefined"),
]
"""How programs write that there is no value."""

FIRST_IDS = 1_000
"""So many rows show how a column's ids are written, and a file that grows keeps its ids."""

ROUNDED = r"^-?[1-9](?:[.,]\d+)?[eE]\+\d\d\d?$"
"""What a spreadsheet makes of a long id, and of all ids near it: 1.23457E+11."""
ROUNDED_REMEDY = (
    "Ids like 1.23457E+11 have lost digits; export the file again with that column as text."
)

_FLOAT_ID = r"^(0|-?[1-9]\d{0,15})[.,]0$"
_POINT_GROUPS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
_EXACT_FLOATS: dict[pl.DataType, float] = {pl.Float32(): 2.0**24, pl.Float64(): 2.0**53}


def as_text(cells: pl.Series) -> pl.Series:
    """Without padding, and null if blank. A whole number has no point, whatever its type."""
    if cells.dtype.is_nested():
        if not isinstance(cells.dtype, pl.List | pl.Array):
            return cells.struct.json_encode().set(cells.is_null(), None)
        return cells.cast(pl.List(pl.String)).list.join("|").replace("", None)
    if cells.dtype.is_integer():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype == pl.Duration:
        return cells.dt.to_string()
    if cells.dtype.is_decimal():
        return cells.cast(pl.String).str.replace(r"\.0*$", "")
    text = cells.cast(pl.String).str.strip_chars()
    return only(text, text != "")


def only(cells: pl.Series, where: pl.Series) -> pl.Series:
    """`cells`, with null elsewhere."""
    if len(where) == len(cells) and where.all(ignore_nulls=False):
        return cells
    return pl.select(pl.when(where).then(cells)).to_series()


def known_text(cells: pl.Series) -> pl.Series:
    """As text, and null for `NA` and its like."""
    return without_missing(as_text(cells))


def without_missing(text: pl.Series) -> pl.Series:
    return only(text, ~text.is_in(MISSING))


def is_mostly(cells: pl.Series, pattern: str) -> bool:
    text = known_text(cells).drop_nulls()
    return text.str.contains(pattern).sum() > 0.9 * len(text)


@overload
def id_text(ids: pl.Series) -> pl.Series: ...
@overload
def id_text(ids: pl.Expr) -> pl.Expr: ...
def id_text(ids: pl.Series | pl.Expr) -> pl.Series | pl.Expr:
    """The integer 196, the float 196.0 and the text `196` are one id; `007` is another than `7`."""
    if isinstance(ids, pl.Expr):
        return ids.map_batches(id_text, pl.String, is_elementwise=True)
    if (
        ids.dtype in _EXACT_FLOATS
        and (ids.is_finite() & (ids.abs() > _EXACT_FLOATS[ids.dtype])).any()
    ):
        raise SourceError("ids stored as floats this large have lost digits; store them as text")
    return as_text(ids)


def are_float_ids(cells: pl.Series) -> bool:
    """Whether these are whole numbers that were saved as floats, as pandas does beside a blank."""
    if cells.dtype != pl.String:
        return False
    text = known_text(cells.head(FIRST_IDS)).drop_nulls()
    mostly = text.str.contains(_FLOAT_ID).sum() > len(text) / 2
    return mostly and not text.str.contains(r"^\d+[.,]\d*[1-9]").any()


def without_point(ids: pl.Series) -> pl.Series:
    return ids.str.replace(_FLOAT_ID, "$1")


def column_ids(cells: pl.Series) -> pl.Series:
    """The ids of a file's whole column."""
    return without_point(id_text(cells)) if are_float_ids(cells) else id_text(cells)


def as_numbers(
    cells: pl.Series, decimal: DecimalMark | None = None, native: bool = False
) -> pl.Series:
    """Finite numbers. `native` cells may be typed numbers made text, so 4.5 is always 4.5."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        numbers = cells.cast(pl.Float64)
    else:
        text = cells if cells.dtype == pl.String else as_text(cells)
        plain = text
        if decimal == ",":
            plain = only(text, ~text.str.contains(_POINT_GROUPS if native else r"\."))
        numbers = plain.cast(pl.Float64, strict=False)
        if numbers.null_count() > text.null_count():
            numbers = numbers.fill_null(_spelt_numbers(only(text, numbers.is_null()), decimal))
    return only(numbers, numbers.is_finite())


def _spelt_numbers(text: pl.Series, decimal: DecimalMark | None) -> pl.Series:
    """Numbers with a currency sign, grouped thousands, a decimal comma or an unusual minus."""
    point = decimal or "."
    groups = r"\s'\u2019" + {".": ",", ",": ".", None: ""}[decimal]
    whole = rf"\d*|[1-9]\d{{0,2}}(?:[{groups}]\d{{2,3}})*[{groups}]\d{{3}}"
    text = text.str.normalize("NFKC")
    is_amount = text.str.contains(r"\p{Sc}|[.,]\d")  # Unlike the year (2000), or the grade 4-.
    text = text.str.replace(r"\s*\p{Sc}\s*", "").str.strip_chars().str.replace("\u2212", "-")
    text = text.str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2").zip_with(is_amount, text)
    text = only(text, text.str.contains(rf"^[+-]?(?:{whole})(?:[{point}]\d*)?(?:[eE][+-]?\d+)?$"))
    digits = text.str.replace_all(f"[{groups}]", "").str.replace(point, ".", literal=True)
    return digits.cast(pl.Float64, strict=False)
