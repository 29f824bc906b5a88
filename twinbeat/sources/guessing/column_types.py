"""What each column of a catalogue is."""

import polars as pl

from twinbeat.data.kinds import Kind
from twinbeat.sources import names
from twinbeat.sources.attributes import as_vectors
from twinbeat.sources.cells import as_numbers, known_text
from twinbeat.sources.guessing.spellings import (
    declared_type,
    is_among,
    is_code_name,
    untyped,
    words_of,
)
from twinbeat.sources.nested import OBJECT
from twinbeat.sources.source_settings import ColumnType

_ROWS = 5_000
_MOST = 0.8
_SHORTEST_VECTOR = 4
_TOP_RATING = 10


def guess_column_types(frame: pl.DataFrame) -> dict[str, str]:
    """Times, links, unique codes, objects and empty columns tell no likeness, and are left out."""
    types = {cells.name: guess_column_type(cells.name, cells) for cells in frame}
    return {name: found for name, found in types.items() if found is not None}


def guess_column_type(name: str, cells: pl.Series) -> ColumnType | None:
    cells = cells.drop_nulls()
    cells = cells.gather_every(len(cells) // _ROWS + 1)
    if isinstance(cells.dtype, pl.List | pl.Array):
        inner = cells.dtype.inner
        if inner.is_nested():
            return None
        has_one_length = cells.cast(pl.List(inner)).list.len().n_unique() == 1
        is_vector = inner.is_float() or (inner.is_numeric() and has_one_length)
        return "vector" if is_vector and not is_among(name, names.TAGS) else "tags"
    if cells.dtype.is_temporal() or cells.dtype in (pl.Struct, pl.Binary, pl.Object):
        return None
    text = known_text(cells).drop_nulls()
    if text.is_empty():
        return None
    if is_among(name, names.TITLE) or declared_type(name) == "token_seq":
        return "text"
    if is_among(name, names.TAGS):
        return "tags"
    if _share(text, rf"{OBJECT}|^\[\s*\{{") >= _MOST or words_of(name)[-1:] == ["position"]:
        return None
    if _is_code(name, text):
        return None if text.n_unique() > _MOST * len(text) else "category"
    numbers = max(as_numbers(text, mark).count() for mark in (".", ","))
    if cells.dtype.is_numeric() or numbers >= _MOST * len(text):
        return _type_of_numbers(name, text)
    return _type_of_text(name, text)


def _share(text: pl.Series, pattern: str) -> float:
    return int(text.str.contains(pattern).sum()) / len(text)


def _is_code(name: str, text: pl.Series) -> bool:
    """By its name, or as digits too many and too even in number for an amount."""
    if is_code_name(name):
        return True
    return _share(text, r"^\d{9,}[\dXx]$") >= _MOST and text.str.len_bytes().n_unique() <= 3


def _type_of_numbers(name: str, text: pl.Series) -> ColumnType | None:
    if is_among(name, names.LATITUDE):
        return "latitude"
    if is_among(name, names.LONGITUDE):
        return "longitude"
    is_id = _share(pl.Series([untyped(name)]), r"(?:\b|_)(?i:id|code)$|[a-z](?:Id|ID|Code)$")
    if is_id and text.is_unique().all():
        return None
    is_label = is_among(name, names.CATEGORY) or declared_type(name) == "token"
    is_code = is_id or is_label or _share(text, r"^0\d+$")
    return "category" if is_code else "number"


def _type_of_text(name: str, text: pl.Series) -> ColumnType | None:
    if _share(text, r"^(?:https?://|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\b)") >= _MOST:
        return None
    if _share(text, r"(?i)\.(?:jpe?g|png|webp|gif|bmp|tiff?)$") >= _MOST:
        return "image"
    lengths = as_vectors(text).list.len().drop_nulls()
    has_one_length = len(lengths) >= _MOST * len(text) and lengths.n_unique() == 1
    if has_one_length and (lengths[0] >= _SHORTEST_VECTOR or _share(text, r"^\[.*\.") >= _MOST):
        return "vector"
    if _share(text, r"\S\|\S|^\[.*\]$") >= 0.1:
        return "tags"
    repeats = text.n_unique() <= len(text) / 2
    if is_among(name, names.CATEGORY) or (repeats and _share(text, r"(?s).{60}") < 0.5):
        return "category"
    if _share(text, r"\w\s+\S") >= 0.3:
        return "text"
    return None if text.is_unique().all() and _share(text, r"\d") >= _MOST else "category"


def guess_kind(values: pl.Series, name: str) -> Kind:
    if name in names.RATING:
        return "ratings"
    if name in names.COUNT:
        return "counts"
    if (values == 1).all():
        return "clicks"
    if name == "score" or (values < 0).any():
        return "ratings"
    # Counts are whole, and most are the smallest; ratings keep to a short scale.
    are_whole = (values == values.round()).all()
    mostly_least = (values <= 1).sum() > len(values) / 2 and (values > 1).any()
    return "counts" if (values > _TOP_RATING).any() or (are_whole and mostly_least) else "ratings"
