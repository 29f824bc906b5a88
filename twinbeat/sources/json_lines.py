"""JSON Lines, JSON arrays of objects, and the objects and lists inside them."""

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import polars as pl

from twinbeat.core.errors import SourceError
from twinbeat.sources.cells import only
from twinbeat.sources.table import (
    FileTable,
    places_of,
    refuse_many_columns,
    with_fractions,
)
from twinbeat.sources.text import lines_of, read_blocks

_LINES_FOR_KEYS = 1_000
_RARE_ESCAPE = r"\\(?:[\\bfrt]|u00[01]|u005[cC])"
_NOT_BLANK = re.compile(r"\S")


def object_lines(file: Path, encoding: str | None) -> pl.Series:
    """The file's lines or, if it is one array or is indented, a line for each object."""
    blocks = read_blocks(file, encoding)
    first = next(blocks, "")
    if not re.match(r"\s*(?:\[\s*[{\]]|\{[ \t]*\n)", first):
        return lines_of(chain([first], blocks))
    try:
        objects = _objects_in(first + "".join(blocks))
        return pl.Series("line", list(map(json.dumps, objects)), pl.String)
    except (ValueError, RecursionError) as error:
        place = f" (line {error.lineno:,})" if isinstance(error, json.JSONDecodeError) else ""
        raise SourceError(f"it is not one whole JSON array or object{place}") from None


def _objects_in(text: str) -> Iterator[object]:
    decoder, end = json.JSONDecoder(), 0
    while start := _NOT_BLANK.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield from value if isinstance(value, list) else [value]


def parse_lines(lines: pl.Series, expected: Collection[str]) -> FileTable:
    lines = lines.str.strip_chars()
    lines = lines.filter(lines != "")
    if lines.is_empty():
        return FileTable.empty()
    names = _keys(lines, [*expected, *(path.partition(".")[0] for path in expected)])
    if not names:
        raise SourceError("it is neither JSON Lines, with one object a line, nor an array of them")
    refuse_many_columns(len(names))
    cells, sound = _cells(lines, names)
    cells.columns = [str(place) for place in range(len(names))]
    rows = cells.with_columns(lines, malformed=~sound).lazy()
    return FileTable(names, rows, pl.col("line"), may_nest=True)


def object_fields(objects: pl.Series, wanted: Collection[str] | None, most: int) -> pl.DataFrame:
    """A column for each `wanted` key or, with None, for every key unless they are over `most`."""
    lines = _on_one_line(objects).fill_null("")
    names = _keys(lines.filter(lines != ""), wanted or ())
    if wanted is not None:
        names = sorted({names[place] for name in wanted for place in places_of(name, names)})
    elif len(names) > most:
        names = []
    return _cells(lines, names)[0] if names else pl.DataFrame()


def list_elements(cells: pl.Series, pattern: str) -> pl.Series:
    """Each cell as a list of texts. One that is no JSON list of that `pattern` is its only one."""
    lines = '{"list":' + _on_one_line(only(cells, cells.str.contains(pattern))) + "}"
    lists = _parse_objects(only(lines, _is_json(lines)), {"list": pl.List(pl.String)})["list"]
    return lists.fill_null(cells.reshape((-1, 1)).arr.to_list()).alias(cells.name)


def _on_one_line(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"[\r\n]", " ").str.strip_chars()


def _cells(lines: pl.Series, names: list[str]) -> tuple[pl.DataFrame, pl.Series]:
    """The values of these keys, and whether each line is an object."""
    schema: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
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
    return cells.cast(dict.fromkeys(fractions, pl.Float64)), sound


def _is_json(lines: pl.Series) -> pl.Series:
    return lines.str.json_path_match("$").is_not_null()


def _parse_objects(lines: pl.Series, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    text = lines.fill_null("{}").to_frame().write_csv(include_header=False, quote_style="never")
    cells = pl.read_ndjson(text.encode(), schema=schema)
    return cells.with_columns(_rewritten(column, lines) for column in cells)


def _rewritten(cells: pl.Series, lines: pl.Series) -> pl.Series:
    """Polars gives an object or list as JSON in which it has not escaped a backslash."""
    is_text = cells.dtype == pl.String
    nested = cells.is_not_null()
    if is_text:
        nested &= cells.str.starts_with("{") | cells.str.starts_with("[")
    if not nested.any() or not (wrong := nested & lines.str.contains(_RARE_ESCAPE)).any():
        return cells
    values = (json.loads(line)[cells.name] for line in lines.filter(wrong))
    right = [_as_text(one) if is_text else list(map(_as_text, one)) for one in values]
    places = only(wrong.cast(pl.Int64).cum_sum() - 1, wrong)
    return pl.Series(cells.name, right, cells.dtype).gather(places).fill_null(cells)


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def _keys(lines: pl.Series, expected: Collection[str]) -> list[str]:
    spread = lines.gather_every(len(lines) // _LINES_FOR_KEYS + 1)
    keys = _keys_of(lines.head(_LINES_FOR_KEYS).append(spread))
    for name in dict.fromkeys(expected):  # A key may be rare.
        # Most dotted names are paths, which are not searched for as one key.
        is_path = "." in name and places_of(name.partition(".")[0], keys)
        if len(lines) > _LINES_FOR_KEYS and not (places_of(name, keys) or is_path):
            holding = lines.filter(lines.str.contains(f'"{name}":', literal=True))
            keys += [name] * (name in _keys_of(holding.head(_LINES_FOR_KEYS)))
    return keys


def _keys_of(lines: pl.Series) -> list[str]:
    keys: dict[str, object] = {}
    for line in lines.filter(lines.str.starts_with("{")):
        with suppress(ValueError, RecursionError):
            keys |= json.loads(line)
    return list(keys)
