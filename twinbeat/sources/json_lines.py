"""JSON Lines, and JSON arrays of objects."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import polars as pl

from twinbeat.errors import SourceError
from twinbeat.sources.cells import only
from twinbeat.sources.table import (
    Table,
    places_of,
    refuse_many_columns,
    with_fractions,
)
from twinbeat.sources.text import read_blocks, read_lines

_LINES_FOR_KEYS = 1_000


def object_lines(file: Path, encoding: str | None) -> pl.Series:
    """The file's lines or, if it is one array, a line for each element."""
    if not re.match(r"\s*\[\s*[{\]]", next(read_blocks(file, encoding), "")):
        return read_lines(file, encoding)
    try:
        elements = json.loads("".join(read_blocks(file, encoding)))
        return pl.Series("line", [json.dumps(element) for element in elements], pl.String)
    except (ValueError, RecursionError) as error:
        raise SourceError(f"it is not one whole JSON array: {error}") from error


def parse_lines(lines: pl.Series, expected: Collection[str]) -> Table:
    lines = lines.str.strip_chars()
    lines = lines.filter(lines != "")
    if lines.is_empty():
        return Table.empty()
    names = _keys(
        lines.head(_LINES_FOR_KEYS).append(lines.gather_every(len(lines) // _LINES_FOR_KEYS + 1))
    )
    if not names:
        raise SourceError("it is neither JSON Lines, with one object a line, nor an array of them")
    for name in expected:  # A key may be rare.
        if not places_of(name, names) and len(lines) > _LINES_FOR_KEYS:
            names += [name] * lines.str.contains(f'"{name}":', literal=True).any()
    refuse_many_columns(len(names))

    schema = dict.fromkeys(names, pl.String)
    sound = lines.str.starts_with("{") & lines.str.ends_with("}")
    try:
        cells = _parse_objects(only(lines, sound), schema)
    except pl.exceptions.ComputeError:  # Checking line by line is slow, so it waits for a reason.
        # Python writes NaN and Infinity, which JSON does not have.
        mended = lines.str.replace_all(r"([:,\[]\s*)(?:NaN|-?Infinity)\b", "${1}null")
        objects = only(lines, _is_json(lines)).fill_null(mended)
        sound &= _is_json(objects)
        cells = _parse_objects(only(objects, sound), schema)
    fractions = [
        name
        for name in with_fractions(cells)
        if not lines.str.contains(f'"{pl.escape_regex(name)}"\\s*:\\s*"').any()
    ]
    cells = cells.cast(dict.fromkeys(fractions, pl.Float64))
    cells.columns = [str(place) for place in range(len(names))]
    return Table(names, cells.with_columns(lines, malformed=~sound).lazy(), pl.col("line"))


def _is_json(lines: pl.Series) -> pl.Series:
    return lines.str.json_path_match("$").is_not_null()


def _parse_objects(lines: pl.Series, schema: dict[str, type[pl.String]]) -> pl.DataFrame:
    text = lines.fill_null("{}").to_frame().write_csv(include_header=False, quote_style="never")
    return pl.read_ndjson(text.encode(), schema=schema)


def _keys(lines: pl.Series) -> list[str]:
    keys: dict[str, object] = {}
    for line in lines.filter(lines.str.starts_with("{")):
        with suppress(ValueError, RecursionError):
            keys |= json.loads(line)
    return list(keys)
