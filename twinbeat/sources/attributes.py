"""A catalogue's own columns, cast to the types that they were declared to have."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SettingsError
from twinbeat.sources.cells import as_numbers, as_text, known_text, only
from twinbeat.sources.source_settings import DecimalMark

DTYPES: dict[str, pl.DataType] = {
    "text": pl.String(),
    "category": pl.String(),
    "tags": pl.List(pl.String),
    "number": pl.Float64(),
    "latitude": pl.Float64(),
    "longitude": pl.Float64(),
    "vector": pl.List(pl.Float64),
    "image": pl.String(),
}
_DEGREES = {"latitude": 90, "longitude": 180}


def attribute_schema(column_types: Mapping[str, str]) -> pl.Schema:
    for name, column_type in column_types.items():
        if column_type not in DTYPES:
            raise SettingsError(
                f"Column {name!r} cannot be {column_type!r}; use {', '.join(DTYPES)}."
            )
    return pl.Schema({name: DTYPES[column_type] for name, column_type in column_types.items()})


def typed_attributes(frame: pl.DataFrame, column_types: Mapping[str, str]) -> pl.DataFrame:
    """The declared columns of a frame in memory, in `attribute_schema`."""
    names = attribute_schema(column_types).names()
    if absent := [name for name in names if name not in frame.columns]:
        raise SettingsError(f"The items have no column {absent[0]!r}.")
    return pl.DataFrame({name: as_attribute(frame[name], column_types[name]) for name in names})


def as_attribute(
    cells: pl.Series,
    column_type: str,
    decimal: DecimalMark | None = None,
    native: bool = False,
    folder: Path = Path(),
    root: Path | None = None,
) -> pl.Series:
    """What is blank or cannot be read is null."""
    match column_type:
        case "text":
            return as_text(cells).str.normalize("NFC")
        case "category":
            return known_text(cells).str.normalize("NFC")
        case "tags":
            return as_tags(cells)
        case "vector":
            return as_vectors(cells)
        case "image":
            paths = known_text(cells)
            is_relative = ~paths.str.contains(r"^(?:[/\\]|[A-Za-z][\w+.-]*:)")
            paths = (f"{folder.absolute()}/" + only(paths, is_relative)).fill_null(paths)
            return paths.str.strip_prefix(f"{root}/") if root else paths
        case _:
            numbers = as_numbers(cells, decimal, native)
            return only(numbers, numbers.abs() <= _DEGREES.get(column_type, float("inf")))


def as_tags(cells: pl.Series) -> pl.Series:
    """From a list, a list written in brackets, or text split at `|`, else `;`, else `,`."""
    if isinstance(cells.dtype, pl.List | pl.Array):
        tags = cells.cast(pl.List(pl.String))
    else:
        text = pl.col("text")
        quoted = text.str.extract_all(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^\s,\[\]][^,\]]*""")
        unquoted = pl.element().str.replace(r"""^["'](.*)["']$""", "$1")
        split = (
            pl.when(text.str.contains(r"^\[[^|]*\]$|^\[[\"'].*\]$"))
            .then(quoted.list.eval(unquoted.str.replace_all(r'\\(["\\])', "$1")))
            .when(text.str.contains("|", literal=True))
            .then(text.str.split("|"))
            .when(text.str.contains(";", literal=True))
            .then(text.str.split(";"))
            .otherwise(text.str.split(","))
        )
        tags = known_text(cells).to_frame("text").select(split).to_series()
    tag = pl.element().str.strip_chars().str.normalize("NFC")
    tags = tags.list.eval(tag.filter(tag != ""))
    return only(tags, tags.list.len() > 0)


def as_vectors(cells: pl.Series) -> pl.Series:
    """From a list, or numbers between commas, semicolons, bars or spaces. All must be finite."""
    if not isinstance(cells.dtype, pl.List | pl.Array):
        cells = known_text(cells).str.extract_all(r"[^\s,;|\[\](){}]+")
    vectors = cells.cast(pl.List(pl.Float64), strict=False)
    finite = vectors.list.eval(pl.element().is_finite().fill_null(False)).list.all()
    return only(vectors, finite & (vectors.list.len() > 0))
