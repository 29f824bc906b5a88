"""Files of text, as lines."""

import gzip
from collections.abc import Iterator
from io import BufferedReader, TextIOWrapper
from itertools import islice
from pathlib import Path

import polars as pl

from twinbeat.errors import SourceError

MAX_FIELD_BYTES = 1_000_000
"""In a text file, this holds for a whole row."""
MAX_TEXT_BYTES = 4_000_000_000

_BLOCK = 2 * MAX_FIELD_BYTES
_BLOCKS_AT_ONCE = 8
_TOO_LARGE = f"it holds over {MAX_TEXT_BYTES:,} bytes of text; split it"
_GZIP_MAGIC = b"\x1f\x8b"
_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_CONTROLS_TO_TABS = bytes.maketrans(b"\x01\x02\x03", b"\t\t\t")
"""Hive's delimiters would pass for the bytes of a binary file."""
WINDOWS = "cp1252"
_GARBLED = "[ÂÃ][\xa0-¿]|â€|[À-ÿ]{4}"
"""How damaged UTF-8, or another alphabet, comes out if taken for Windows-1252."""


def encoding_of(file: Path, setting: str | None) -> str:
    """What the first block beyond ASCII shows. The setting overrides all but a byte-order mark."""
    with _unpacked(file) as stream:
        while (block := stream.read(_BLOCK)).isascii():
            if stream.tell() > MAX_TEXT_BYTES:
                raise SourceError(_TOO_LARGE)
            if not block:
                return setting or "utf-8"
        block += stream.readline(MAX_FIELD_BYTES + 1)

    from chardet import detect

    choices = ["utf-8", WINDOWS, *_MARKED]
    text = block.translate(_CONTROLS_TO_TABS)
    found = detect(text, max_bytes=len(block), include_encodings=choices, compat_names=False)
    shown = found["encoding"] or "utf-8"
    return shown if shown in _MARKED else setting or shown


def read_blocks(file: Path, encoding: str | None) -> Iterator[str]:
    """The text in pieces that end with a line, unless that line is over the limit."""
    codec, size = encoding_of(file, encoding), 0
    is_guess = encoding is None and codec == WINDOWS
    try:
        with TextIOWrapper(_unpacked(file), codec) as text:
            while block := text.read(_BLOCK) + text.readline(MAX_FIELD_BYTES + 1):
                if "\0" in block or (is_guess and pl.Series([block]).str.contains(_GARBLED).any()):
                    raise UnicodeError
                size += len(block)
                if size > MAX_TEXT_BYTES:
                    raise SourceError(_TOO_LARGE)
                yield block
    except UnicodeError:
        raise SourceError(
            f"it is not {encoding or 'UTF-8 or Windows-1252'} text throughout; set `encoding` "
            '(--encoding) to what it was saved in, such as "cp1252", "cp1251" or "utf-16-le"'
        ) from None


def read_lines(file: Path, encoding: str | None) -> pl.Series:
    """Every line, blank ones too, whichever way lines end."""
    blocks, parts = read_blocks(file, encoding), [pl.Series("line", [], pl.String)]
    while some := [_split(block) for block in islice(blocks, _BLOCKS_AT_ONCE)]:
        parts.append(pl.concat(some).collect(engine="in-memory").to_series())
        refuse_long_fields(parts[-1])
    return pl.concat(parts)


def _split(block: str) -> pl.LazyFrame:
    text = pl.LazyFrame({"line": [block]})
    return text.select(pl.col("line").str.strip_suffix("\n").str.split("\n").explode())


def refuse_long_fields(texts: pl.Series) -> None:
    if (texts.str.len_bytes() > MAX_FIELD_BYTES).any():
        raise SourceError(f"a row or field is over the limit of {MAX_FIELD_BYTES:,} bytes")


def _unpacked(file: Path) -> BufferedReader | gzip.GzipFile:
    with file.open("rb") as stream:
        is_packed = stream.read(2) == _GZIP_MAGIC
    if file.stat().st_size > MAX_TEXT_BYTES:
        raise SourceError(_TOO_LARGE)
    return gzip.open(file) if is_packed else file.open("rb")
